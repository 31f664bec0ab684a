//! Structs that both Rust and WGSL define.

/// Where Rust puts the members of a struct, for a test to compare with a shader's.
#[cfg(test)]
pub(crate) struct Layout {
    pub shader: &'static str,
    pub name: &'static str,
    pub size: usize,
    /// Name, offset and size. Padding starts with an underscore.
    pub members: Vec<(&'static str, usize, usize)>,
}

/// Defines the twin of the struct of the same name in a shader. It may leave out a last array of any length.
macro_rules! shared_struct {
    ($(#[$doc:meta])* $name:ident in $shader:literal { $($member:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        pub(crate) struct $name {
            $(pub $member: $type),*
        }

        #[cfg(test)]
        impl $name {
            pub(crate) fn layout() -> $crate::runtime::Layout {
                let members = vec![$(
                    (stringify!($member), std::mem::offset_of!(Self, $member), size_of::<$type>())
                ),*];
                let name = stringify!($name);
                $crate::runtime::Layout { shader: $shader, name, size: size_of::<Self>(), members }
            }
        }
    };
}
