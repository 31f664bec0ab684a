//! The device that a piece of work runs on.

/// The device that the user asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    #[default]
    Auto,
    Cpu,
    Gpu,
}

/// The processor that work runs on. Each has a lane of its own in traces and in `flotsam plan`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Cpu,
    Gpu,
}

impl Lane {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub lane: Lane,
    pub reason: String,
    /// Whether the CPU takes over if the GPU fails.
    pub may_fall_back: bool,
}

impl Placement {
    pub fn cpu(reason: impl Into<String>) -> Self {
        Self { lane: Lane::Cpu, reason: reason.into(), may_fall_back: false }
    }

    pub fn without_kernel() -> Self {
        Self::cpu("it has no GPU kernel")
    }
}
