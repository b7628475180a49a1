"""Small PettingZoo and Gymnasium worlds with known answers. With tests/ on the path, name them `worlds.leavers`."""
