"""Reading the text, YAML, tables and templates that people bring."""
