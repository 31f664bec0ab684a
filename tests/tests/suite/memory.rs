//! What a run is planned to take, and what its set-up costs.
