"""One record of a backward pass, and the explanations, pictures and worksheets that format it."""
