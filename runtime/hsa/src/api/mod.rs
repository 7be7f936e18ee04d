//! The exported functions, under the names and with the parameters of AMD's headers.
//!
//! An attribute's constant has the header's name without its prefix.

mod agents;
mod copies;
mod executables;
mod images;
mod lacking;
mod memory;
mod queues;
mod signals;
mod system;
