"""Results as people read them: text, the terminal, web pages and a spreadsheet."""
