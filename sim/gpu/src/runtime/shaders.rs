//! The WGSL files, and how one is joined with those that its `// uses:` line names.

use std::fmt::Write;

use flotsam_sim::device::constants;
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

macro_rules! files {
    ($($folder:ident: $($name:ident)*;)*) => {
        /// Each file's name and text.
        pub(crate) static FILES: &[(&str, &str)] = &[$($((
            stringify!($name),
            include_str!(concat!("../", stringify!($folder), "/", stringify!($name), ".wgsl")),
        ),)*)*];
    };
}

files! {
    runtime: control gates invocation;
    blocks: bottom cell_box domain force_fields grid_sum laplacian marks multigrid poisson progress reduce
        regions row scan sealed sheets solids sort ties tile_set tile_types tiles;
    liquid: advance air binning bodies body_terms buckets circulation cut_cells dilation extrapolate flow forces inflow
        layer_particles level_set moments momentum occupancy openings pack particles pressure responses sinks stress tension to_grid
        to_particles viscosity wetness;
    walls: nooks parted parting sided_flow sided_sums siding wall_contacts wall_terms;
    particles: kernel pair_fits pair_forces pairs search sweeps;
    smoke: advection fields flow_maps gas_cuts gas_forces gas_pressure gas_sums lattice transport;
    surface: fullness nets packed;
    waves: fourier ripples;
}

/// The solvers' constants, then the files that `name` uses, and then its own text.
pub(crate) fn source(name: &str) -> String {
    let mut source = String::new();
    for (name, value) in constants::ALL {
        writeln!(source, "const {name}: f32 = {value:?};").expect("a string takes any text");
    }
    append(name, &mut Vec::new(), &mut source);
    source
}

fn append(name: &str, included: &mut Vec<&str>, source: &mut String) {
    let (name, text) =
        FILES.iter().find(|file| file.0 == name).unwrap_or_else(|| panic!("no shader `{name}`"));
    if !included.contains(name) {
        included.push(name);
        let used =
            text.lines().filter_map(|line| line.strip_prefix("// uses: ")).flat_map(|list| list.split(", "));
        used.for_each(|used| append(used, included, source));
        source.push_str(text);
    }
}

/// The names of the kernels in `file`, such as `scan.clear`.
pub(crate) fn kernels_in(file: &str) -> impl Iterator<Item = String> {
    let texts = FILES.iter().filter(move |(name, _)| *name == file).map(|(_, text)| text);
    let entries = texts.flat_map(|text| text.split("@compute").skip(1));
    entries.filter_map(move |entry| Some(format!("{file}.{}", entry.split_once("fn ")?.1.split_once('(')?.0)))
}

/// The text of every shader, with the constants. It changes whenever a kernel does.
pub fn kernel_text() -> String {
    FILES.iter().map(|(name, _)| source(name)).collect()
}

/// Parses and validates a shader with no optional capability.
pub(crate) fn check(source: &str) -> Result<(naga::Module, ModuleInfo), String> {
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
    Ok((module, info.map_err(|error| error.emit_to_string(source))?))
}
