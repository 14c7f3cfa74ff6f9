"""Going back to a backup, without letting anyone back in who has been shut out since."""
