"""Serves the page. A Hugging Face Space runs this file."""

from ade_app.web import serve

if __name__ == "__main__":
    serve()
