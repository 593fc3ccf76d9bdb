//! A gfx90a instruction interpreter for the simulated GPU.
