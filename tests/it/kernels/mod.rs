//! The C++ headers that kernels are compiled against for the simulator.

mod commands;
mod compiler;
mod corpus_kernels;
mod properties;
mod snapshot;
mod stored_answers;
mod verdicts;
