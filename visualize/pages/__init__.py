"""A study's report, as a web page."""
