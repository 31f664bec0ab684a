//! A GPU is trusted only once it has proved itself.
