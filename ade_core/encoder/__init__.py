"""The backbone and its adapters. All that touches transformers' and peft's internals is here."""
