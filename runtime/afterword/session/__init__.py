"""The turn pipeline and its stored state, shared by every interface."""
