"""The routes of the pages. Those under /parts/ give a piece of a page that a script puts in its place."""
