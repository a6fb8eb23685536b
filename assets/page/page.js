// Runs once for the whole page: calls to the review routes, corrections, and the tab after a reload.
window.ade = {
  key: () => `${Date.now()}-${Math.random().toString(36).slice(2)}`,

  async call(name, fields = {}, query = "") {
    const body = fields instanceof Blob ? fields : JSON.stringify(fields);
    const headers = fields instanceof Blob ? {} : { "Content-Type": "application/json" };
    const reply = await fetch(`review/${name}${query}`, { method: "POST", headers, body }).catch(() => {
      throw new Error("The workbench does not answer, so that may not be saved. Try it again.");
    });
    if (reply.ok) return reply;
    const words = await reply.text();
    const known = [400, 401, 403, 413].includes(reply.status);
    throw Object.assign(new Error(known ? words : "That failed, and nothing was saved. Reload the page."), {
      signIn: reply.status === 401,
    });
  },
};

document.addEventListener("click", async ({ target }) => {
  const tab = target.closest("[role=tab]");
  if (tab) sessionStorage.setItem("ade-tab", tab.textContent);
  const button = target.closest("[data-correct]");
  if (!button) return;
  const group = button.closest("[data-post]");
  const said = group.querySelector("[role=status]");
  const fields = { ...JSON.parse(group.dataset.post), label: JSON.parse(button.dataset.correct) };
  said.textContent = "Saving…";
  try {
    said.textContent = await (await ade.call("correct", { ...fields, key: ade.key() })).text();
  } catch (error) {
    said.textContent = error.message;
  }
});

if (sessionStorage.getItem("ade-tab") === "Review") {
  const watch = new MutationObserver(() => {
    const tab = [...document.querySelectorAll("[role=tab]")].find((tab) => tab.textContent === "Review");
    if (!tab) return;
    watch.disconnect();
    setTimeout(() => tab.click());
  });
  watch.observe(document.documentElement, { childList: true, subtree: true });
}
