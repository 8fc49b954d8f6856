"""The test rig: drives of known speed, example jobs, and the program under test."""
