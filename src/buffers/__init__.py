"""Where steps wait to be learned from, and the minibatches that are drawn of them."""
