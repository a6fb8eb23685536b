"""Serves the page. A Hugging Face Space runs this file."""

import os

from ade_app.web import serve

if __name__ == "__main__":
    serve(os.environ.get("ADE_MODEL"))
