"""Renders a schedule as LLVM IR."""
