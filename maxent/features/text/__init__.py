"""From text to tokens, and from tokens back to their places in the text."""
