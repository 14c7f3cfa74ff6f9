"""The result cache beside LiteLLM and a bare Granian reply."""
