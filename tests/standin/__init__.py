"""An engine for tests, which starts in a second. tests/engine/test_contract.py holds it to vLLM."""
