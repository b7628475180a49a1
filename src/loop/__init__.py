"""The loop that every algorithm runs on, and what plays in it. Nothing here loads TensorFlow."""
