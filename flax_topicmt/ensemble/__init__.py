"""Recipes, fine-tuning, pools of candidates, and the choice among them."""
