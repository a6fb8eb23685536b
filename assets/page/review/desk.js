// The Review tab. The server renders all HTML; this sends what the reviewer does, in order.
const find = (selector) => element.querySelector(selector);
const view = find("#desk-view");
let current = "queue";
let line = Promise.resolve();
let failures = 0;
let timer;

// Steps run one after another, each on the card that the one before it left. After a failure,
// those still in line were meant for cards that never came, so they are dropped.
function inTurn(step) {
  const before = failures;
  line = line.then(async () => {
    if (before !== failures) return;
    try {
      await step();
    } catch (error) {
      failures += 1;
      if (error.signIn) view.innerHTML = error.message;
      else say(error.message);
    }
  });
}

function say(words) {
  Object.assign(find("#desk-error"), { textContent: words, hidden: !words });
}

async function fill(target, name, fields, query) {
  target.innerHTML = await (await ade.call(name, fields, query)).text();
  say("");
  clearTimeout(timer);
  if (find("[data-running]")) timer = setTimeout(() => inTurn(() => find("[data-running]") && show("models")), 700);
  // The tagger takes longer than a card may, so its spans follow, unless the reviewer has moved on.
  if (find("#marks[data-untagged]")) timer = setTimeout(suggestSpans, 120);
}

async function suggestSpans() {
  const marks = find("#marks[data-untagged]");
  if (!marks) return;
  const html = await (await ade.call("marks", { post: postId() })).text();
  if ("untagged" in marks.dataset && !selected()) {
    marks.innerHTML = html;
    delete marks.dataset.untagged;
  }
}

async function show(name, call = name, fields = {}, query = "") {
  await fill(view, call, fields, query);
  current = name;
  for (const button of element.querySelectorAll("[data-view]")) {
    button.ariaCurrent = button.dataset.view === name;
  }
}

function fieldsOf(part) {
  const fields = {};
  for (const input of part?.querySelectorAll("[name]") ?? []) {
    if (input.type === "checkbox") fields[input.name] = input.checked;
    else if (input.value) fields[input.name] = input.value;
  }
  return fields;
}

const postId = () => find("#card-post").dataset.id;

function spans() {
  return [...element.querySelectorAll("#marks [data-span]")].map((chip) => [
    ...JSON.parse(chip.dataset.span),
    chip.querySelector("select").value,
  ]);
}

async function answer(name) {
  if (name === "undo") return fill(find("#card"), "undo", { key: ade.key() });
  const card = find("#card-post");
  const button = find(`[data-answer=${name}]`);
  if (!card) return;
  if (button.disabled) throw new Error("There is no answer of the model's to agree with; choose ADE or not.");
  // A request that is sent again after a lost reply is stored once.
  const key = `${(card.dataset.request ??= ade.key())}-${name}`;
  const { language, comment, checked } = fieldsOf(card);
  await fill(find("#card"), "answer", {
    ...{ key, language, comment, post: postId(), queue: card.dataset.queue, batch: card.dataset.batch },
    action: name === "skip" ? "skip" : card.dataset.action,
    label: JSON.parse(button.dataset.label),
    errors: [...card.querySelectorAll("[data-error]:checked")].map((box) => box.dataset.error),
    spans: checked ? spans() : null,
  });
}

// The selection in the post, in code points as Python counts them, without spaces at its ends.
function selected() {
  const post = find("#marks .post");
  const selection = getSelection();
  if (!post || selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(post)) return null;
  const range = selection.getRangeAt(0);
  const before = (node, offset) => {
    const part = document.createRange();
    part.selectNodeContents(post);
    const side = part.comparePoint(node, offset);
    if (side <= 0) part.setEnd(...(side ? [post, 0] : [node, offset]));
    return part.toString();
  };
  const whole = before(range.endContainer, range.endOffset).trimEnd();
  const words = whole.slice(before(range.startContainer, range.startOffset).length).trimStart();
  return words ? [[...whole].length - [...words].length, [...whole].length] : null;
}

async function setSpans(all) {
  const marks = find("#marks");
  delete marks.dataset.untagged;
  await fill(marks, "marks", { post: postId(), spans: all });
  find("[name=checked]").checked = true;
}

function mark(label) {
  const place = selected();
  const card = find("#card-post");
  if (!place) return say("Select words in the post first.");
  // It replaces any span of its type that it touches, which is how a span's edges are changed.
  const others = () => spans().filter(([a, b, type]) => type !== label || b <= place[0] || a >= place[1]);
  inTurn(() => card.isConnected && setSpans([...others(), [...place, label]]));
}

async function download(fields) {
  const reply = await ade.call("export", fields);
  const href = URL.createObjectURL(await reply.blob());
  const name = reply.headers.get("Content-Disposition").split("=")[1];
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

element.addEventListener("mousedown", (event) => event.target.closest("[data-mark]") && event.preventDefault());

element.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button || button.type === "submit") return;
  const { view: name, call, confirm: question, ...given } = button.dataset;
  if (question && !confirm(question)) return;
  if (given.answer) inTurn(() => answer(given.answer));
  else if (given.mark) mark(given.mark);
  else if ("remove" in given) {
    button.closest("[data-span]").remove();
    inTurn(() => setSpans(spans()));
  } else if (call === "guideline") inTurn(() => fill(find("dialog div"), call).then(() => find("dialog").showModal()));
  else if (call === "close") find("dialog").close();
  else if (call === "sign-out") inTurn(() => ade.call(call).then(() => show("queue")));
  else if (name) inTurn(() => show(name));
  else if (call) inTurn(() => show(call === "open" ? "queue" : current, call, given));
});

element.addEventListener("submit", (event) => {
  event.preventDefault();
  const { call } = event.target.dataset;
  const fields = fieldsOf(event.target);
  if (call === "export") inTurn(() => download(fields));
  else if (call === "sign-in") inTurn(() => ade.call(call, fields).then(() => show("queue")));
  else if (call === "import") {
    const [file] = event.target.querySelector("[type=file]").files;
    const query = `?${new URLSearchParams({ ...fields, name: file.name })}`;
    event.submitter.textContent = "Importing…";
    inTurn(() => show(current, call, file, query).finally(() => (event.submitter.textContent = "Import")));
  } else inTurn(() => show(current, call, fields));
});

element.addEventListener("change", ({ target }) => {
  if (target.closest("#choice")) inTurn(() => fill(find("#card"), "choose", fieldsOf(find("#choice"))));
  else if (target.closest("[data-span]")) inTurn(() => setSpans(spans()));
  // Keys are for the card again.
  if (target.matches("select")) target.blur();
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (typing && ["Escape", "Enter"].includes(event.key) && event.target.name === "comment" && !event.isComposing) event.target.blur();
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!view.offsetParent || find("dialog").open) return;
  // On a Russian, Persian or Japanese layout, a key's place stands in for its letter.
  const key = /^[a-z0-9]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const button = [...element.querySelectorAll("[data-key]")].find((b) => b.dataset.key === key.toUpperCase());
  if (!button) return;
  event.preventDefault();
  const { answer: name, mark: label } = button.dataset;
  if (name) inTurn(() => answer(name));
  else if (label) mark(label);
  else if (button.matches("[name=comment]")) inTurn(() => find("[name=comment]")?.focus());
  else button.click();
});

let visible = false;
new ResizeObserver(() => {
  if (view.offsetParent && !visible) inTurn(() => show(current));
  visible = Boolean(view.offsetParent);
}).observe(view);
