"""Presentation: TensorBoard, figures, tables and HTML. It computes no result."""
