//! The solvers against known answers and conservation laws.

mod bodies;
mod coupling;
mod floes;
mod geometry;
mod joints;
mod liquid;
mod mechanisms;
mod methods;
mod morphs;
mod particle_bodies;
mod particles;
mod rig;
mod runs;
mod smoke;
mod smoke_bodies;
mod smoke_methods;
mod sources;
mod subgrid;
mod surface;
mod tanks;
mod transfers;
mod viscosity;
mod walls;
mod waves;
mod whitewater;
