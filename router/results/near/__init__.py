"""Finding an entry whose request is not the same, but means or shows the same."""
