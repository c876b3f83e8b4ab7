"""Data sets (`sources`, `readers`) and the streams of tasks cut from them (`tasks`)."""
