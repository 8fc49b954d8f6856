"""QEMU guests, for what needs a kernel of its own."""
