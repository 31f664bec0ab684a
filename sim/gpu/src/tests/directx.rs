//! What FXC refuses. It compiles for DirectX 12 wherever DXC is not installed, and naga hands it these stores
//! as they are.

use naga::{AddressSpace, Block, Expression, Function, Handle, Module, Statement, TypeInner};

use crate::runtime::shaders::{FILES, check, source};

const LOCAL: [AddressSpace; 2] = [AddressSpace::Function, AddressSpace::Private];

/// Every pointer that `block` stores through, or hands to a function that may.
fn written_pointers(block: &Block, found: &mut Vec<Handle<Expression>>) {
    for statement in block {
        match statement {
            Statement::Store { pointer, .. } => found.push(*pointer),
            Statement::Call { arguments, .. } => found.extend(arguments),
            Statement::Block(inner) => written_pointers(inner, found),
            Statement::If { accept, reject, .. } => {
                written_pointers(accept, found);
                written_pointers(reject, found);
            }
            Statement::Loop { body, continuing, .. } => {
                written_pointers(body, found);
                written_pointers(continuing, found);
            }
            Statement::Switch { cases, .. } => {
                cases.iter().for_each(|case| written_pointers(&case.body, found))
            }
            _ => {}
        }
    }
}

/// Whether an index that is known only at run time picks from a vector, from a matrix, or from an array in a
/// local struct.
fn is_refused(
    module: &Module,
    function: &Function,
    info: &naga::valid::FunctionInfo,
    mut pointer: Handle<Expression>,
) -> bool {
    let mut is_in_dynamic_array = false;
    while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
        function.expressions[pointer]
    {
        let is_dynamic = matches!(function.expressions[pointer], Expression::Access { .. });
        match *info[base].ty.inner_with(&module.types) {
            TypeInner::ValuePointer { .. } if is_dynamic => return true,
            TypeInner::Pointer { base: pointee, space } => match module.types[pointee].inner {
                TypeInner::Vector { .. } | TypeInner::Matrix { .. } if is_dynamic => return true,
                TypeInner::Array { .. } => is_in_dynamic_array |= is_dynamic,
                TypeInner::Struct { .. } if is_in_dynamic_array && LOCAL.contains(&space) => return true,
                _ => {}
            },
            _ => {}
        }
        pointer = base;
    }
    false
}

/// The text of each store that FXC refuses with error X3500.
fn refused_stores(source: &str) -> Vec<String> {
    let (module, info) = check(source).unwrap_or_else(|error| panic!("{error}"));
    let helpers = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entries = module.entry_points.iter().enumerate();
    let entries = entries.map(|(index, entry)| (&entry.function, info.get_entry_point(index)));
    let mut refused = Vec::new();
    for (function, info) in helpers.chain(entries) {
        let mut pointers = Vec::new();
        written_pointers(&function.body, &mut pointers);
        for pointer in pointers.into_iter().filter(|&pointer| is_refused(&module, function, info, pointer)) {
            let name = function.name.as_deref().unwrap_or_default();
            refused.push(format!("{} in {name}", &source[function.expressions.get_span(pointer)]));
        }
    }
    refused
}

#[test]
fn no_kernel_and_no_render_shader_has_a_store_that_fxc_refuses() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../app/render/src/shaders");
    let files = std::fs::read_dir(folder).unwrap();
    let mut renderer: String =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    // The renderer declares some constants from Rust. Their values do not matter here.
    let table = std::fs::read_to_string(format!("{folder}/../constants.rs")).unwrap();
    let is_name = |text: &&str| text.len() > 3 && text.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    for (name, value) in table.split('"').filter(is_name).zip(1..) {
        renderer += &format!("const {name} = {value};\n");
    }
    renderer += "const R2_STEP = vec2f(0.5);\n";
    assert!(renderer.contains("@fragment"));
    let sources = FILES.iter().map(|(file, _)| source(file)).chain([renderer]);
    assert_eq!(sources.flat_map(|source| refused_stores(&source)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn stores_are_told_apart() {
    let count = |store: &str| {
        let variables = "var v: vec3f; var m: mat3x3f; var a: array<vec3f, 3>; var s: Holder;";
        refused_stores(&format!(
            "struct Holder {{ a: array<f32, 3> }} fn f(i: u32) {{ {variables} if i > 0u {{ {store}; }} }}"
        ))
        .len()
    };
    for refused in [
        "v[i] = 1.0",
        "v[i] += 1.0",
        "m[i] = v",
        "m[0][i] = 1.0",
        "m[i].x = 1.0",
        "a[1][i] = 1.0",
        "s.a[i] = 1.0",
    ] {
        assert_eq!(count(refused), 1, "{refused}");
    }
    for allowed in ["v[1] = v[i]", "a[i] = m[i]", "a[i].x = 1.0", "s.a[2] = 1.0"] {
        assert_eq!(count(allowed), 0, "{allowed}");
    }
}
