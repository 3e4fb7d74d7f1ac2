//! Whole jobs against a model of the engine.
