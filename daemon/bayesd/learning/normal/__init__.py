"""Fitting the network of normal behaviour to healthy history."""
