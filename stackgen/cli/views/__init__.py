"""Results as HTML, XML, Markdown and text. Whatever came from users or clusters stays text."""
