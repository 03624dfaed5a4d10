"""Generated environments and policies, on which robotrial must agree with a plain loop."""
