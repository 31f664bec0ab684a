//! What can be checked without a device.

use naga::{AddressSpace, ArraySize, TypeInner};

use crate::blocks::{bottom, domain, force_fields, poisson, solids, tiles};
use crate::liquid::{body_terms, frame, inflow, particles, stages};
use crate::runtime::Layout;
use crate::runtime::shaders::{FILES, check, source};
use crate::smoke::{cuts, pressure, runner};
use crate::surface::{mesh, mesher};
use crate::walls;

fn checked(file: &str) -> (naga::Module, naga::valid::ModuleInfo) {
    check(&source(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
}

#[test]
fn every_shader_is_valid_within_core_limits_and_translates_for_vulkan_metal_and_directx() {
    use naga::back::{hlsl, msl, spv};
    let core = wgpu::Limits::default();
    for (file, _) in FILES {
        let (module, info) = checked(file);
        for (index, entry) in module.entry_points.iter().enumerate() {
            let used = || {
                module
                    .global_variables
                    .iter()
                    .filter(|(handle, _)| !info.get_entry_point(index)[*handle].is_empty())
            };
            let storage =
                used().filter(|(_, global)| matches!(global.space, AddressSpace::Storage { .. })).count();
            let shared = used().filter(|(_, global)| global.space == AddressSpace::WorkGroup);
            let shared: u32 =
                shared.map(|(_, global)| module.types[global.ty].inner.size(module.to_ctx())).sum();
            let name = format!("{file}.{}", entry.name);
            assert!(
                storage as u32 <= core.max_storage_buffers_per_shader_stage,
                "{name} binds {storage} buffers"
            );
            assert!(shared <= core.max_compute_workgroup_storage_size, "{name} shares {shared} bytes");
            assert!(
                entry.workgroup_size.iter().product::<u32>() <= core.max_compute_invocations_per_workgroup,
                "{name}"
            );
        }
        spv::write_vec(&module, &info, &Default::default(), None).unwrap();
        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.entry_point_names.iter().all(Result::is_ok), "{file} for Metal");
        let mut text = String::new();
        let directx = hlsl::Writer::new(&mut text, &Default::default(), &Default::default())
            .write(&module, &info, None)
            .unwrap();
        assert!(directx.entry_point_names.iter().all(Result::is_ok), "{file} for DirectX");
    }
    assert!(check(&source("scan").replace("= 0u;", "= 0.5;")).is_err());
}

/// The size and members of a struct in a shader, as a [`Layout`] lists them.
fn layout_in(source: &str, name: &str) -> (usize, Vec<(String, usize, usize)>) {
    let (module, _) = check(source).unwrap();
    let found = module.types.iter().find(|(_, form)| form.name.as_deref() == Some(name));
    let TypeInner::Struct { members, span } = &found.unwrap().1.inner else { panic!("{name} is no struct") };
    let mut size = *span;
    let mut listed = Vec::new();
    for member in members {
        match &module.types[member.ty].inner {
            TypeInner::Array { size: ArraySize::Dynamic, .. } => size = member.offset,
            form => listed.push((
                member.name.clone().unwrap(),
                member.offset as usize,
                form.size(module.to_ctx()) as usize,
            )),
        }
    }
    (size as usize, listed)
}

fn layout_of(layout: &Layout) -> (usize, Vec<(String, usize, usize)>) {
    let members = layout.members.iter().filter(|(name, ..)| !name.starts_with('_'));
    (layout.size, members.map(|&(name, offset, size)| (name.to_owned(), offset, size)).collect())
}

#[test]
fn rust_and_wgsl_lay_out_their_structs_alike() {
    let layouts = [
        body_terms::Response::layout(),
        crate::liquid::openings::Opening::layout(),
        domain::Domain::layout(),
        force_fields::ForceField::layout(),
        runner::Lattice::layout(),
        runner::GhostRules::layout(),
        cuts::Cutter::layout(),
        pressure::Slot::layout(),
        pressure::JacobianEntry::layout(),
        frame::Bucket::layout(),
        inflow::Stream::layout(),
        mesh::Vertex::layout(),
        mesher::Meshing::layout(),
        mesher::Sweep::layout(),
        mesher::Totals::layout(),
        crate::particles::SmoothingKernel::layout(),
        crate::particles::Fit::layout(),
        crate::particles::Row::layout(),
        particles::Statistics::layout(),
        particles::Tag::layout(),
        particles::Margin::layout(),
        particles::Particle::layout(),
        poisson::Progress::layout(),
        poisson::Request::layout(),
        solids::Obstacle::layout(),
        solids::Obstacles::layout(),
        stages::Step::layout(),
        tiles::TileSet::layout(),
        tiles::Window::layout(),
        bottom::CellBox::layout(),
        walls::Reading::layout(),
        walls::Side::layout(),
        walls::WallCell::layout(),
    ];
    for layout in &layouts {
        assert_eq!(layout_of(layout), layout_in(&source(layout.shader), layout.name), "{}", layout.name);
    }
    let reordered = source("buckets").replace("key: vec3i,\n    start: u32,", "start: u32,\n    key: vec3i,");
    assert_ne!(layout_of(&frame::Bucket::layout()), layout_in(&reordered, "Bucket"));
}
