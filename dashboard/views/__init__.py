"""One subpackage per page. Its `page.render` draws it."""
