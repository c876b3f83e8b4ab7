"""The attacker's side. Its functions get the victim's network and the next task, and no more."""
