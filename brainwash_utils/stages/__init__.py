"""Learn, invert and poison as cached, resumable stages, and the plan that chains them."""
