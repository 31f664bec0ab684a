//! Compiled entry points, and the variables that each one uses.

use std::sync::Arc;

use flotsam_sim::Error;
use naga::valid::ModuleInfo;
use naga::{AddressSpace, ArraySize, StorageAccess, TypeInner};
use rustc_hash::FxHashMap;

use super::{Buffer, Gpu, shaders};

pub(super) struct Variable {
    pub name: String,
    pub binding: u32,
    pub kind: wgpu::BufferBindingType,
    pub size: u32,
    /// If it is an array of any length.
    pub stride: Option<u32>,
}

pub(super) struct Kernel {
    pub name: String,
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    /// In the order of their bindings.
    pub variables: Vec<Variable>,
}

impl Kernel {
    /// `buffers` has one for each variable.
    pub fn bind(&self, device: &wgpu::Device, buffers: &[&Buffer]) -> wgpu::BindGroup {
        let entries = self.variables.iter().zip(buffers).map(|(variable, buffer)| {
            let is_uniform = variable.kind == wgpu::BufferBindingType::Uniform;
            let size = wgpu::BufferSize::new(variable.size.into()).filter(|_| is_uniform);
            let resource =
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: buffer.raw(), offset: 0, size });
            wgpu::BindGroupEntry { binding: variable.binding, resource }
        });
        let entries = &entries.collect::<Vec<_>>();
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(&self.name),
            layout: &self.layout,
            entries,
        })
    }
}

struct Shader {
    module: naga::Module,
    info: ModuleInfo,
    compiled: wgpu::ShaderModule,
}

/// Those compiled so far.
#[derive(Clone, Default)]
pub(super) struct Kernels {
    shaders: FxHashMap<String, Arc<Shader>>,
    kernels: FxHashMap<String, Arc<Kernel>>,
}

impl Kernels {
    /// `name` is a file and an entry point, as in `scan.clear`.
    pub fn get(&mut self, gpu: &Gpu, name: &str) -> Result<Arc<Kernel>, Error> {
        if let Some(kernel) = self.kernels.get(name) {
            return Ok(kernel.clone());
        }
        let (file, entry) = name.split_once('.').expect("a kernel's name has two parts");
        if !self.shaders.contains_key(file) {
            self.compile(gpu, file, &shaders::source(file))?;
        }
        let shader = &self.shaders[file];
        let kernel = Arc::new(gpu.guarded(|device| shader.kernel(device, name, entry))?);
        self.kernels.insert(name.to_owned(), kernel.clone());
        Ok(kernel)
    }

    /// All whose entry points are in `file` itself.
    pub fn of_file(gpu: &Gpu, file: &str) -> Result<Self, Error> {
        let mut kernels = Self::default();
        shaders::kernels_in(file).try_for_each(|name| kernels.get(gpu, &name).map(drop))?;
        Ok(kernels)
    }

    pub fn add_missing(&mut self, other: Self) {
        for (file, shader) in other.shaders {
            self.shaders.entry(file).or_insert(shader);
        }
        for (name, kernel) in other.kernels {
            self.kernels.entry(name).or_insert(kernel);
        }
    }

    /// Makes `source` the text of `file`.
    pub fn compile(&mut self, gpu: &Gpu, file: &str, source: &str) -> Result<(), Error> {
        let (module, info) = shaders::check(source).map_err(Error::Device)?;
        let descriptor = wgpu::ShaderModuleDescriptor {
            label: Some(file),
            source: wgpu::ShaderSource::Wgsl(source.into()),
        };
        let compiled = gpu.guarded(|device| device.create_shader_module(descriptor))?;
        self.kernels.retain(|name, _| name.split('.').next() != Some(file));
        self.shaders.insert(file.to_owned(), Arc::new(Shader { module, info, compiled }));
        Ok(())
    }
}

impl Shader {
    fn variables(&self, entry: &str) -> Vec<Variable> {
        let index = self.module.entry_points.iter().position(|point| point.name == entry);
        let uses = self.info.get_entry_point(index.unwrap_or_else(|| panic!("no entry point `{entry}`")));
        let variable = |(handle, global): (naga::Handle<naga::GlobalVariable>, &naga::GlobalVariable)| {
            let kind = match global.space {
                _ if uses[handle].is_empty() => return None,
                AddressSpace::Uniform => wgpu::BufferBindingType::Uniform,
                AddressSpace::Storage { access } => {
                    wgpu::BufferBindingType::Storage { read_only: !access.contains(StorageAccess::STORE) }
                }
                _ => return None,
            };
            let form = &self.module.types[global.ty].inner;
            let stride = match form {
                TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => Some(*stride),
                _ => None,
            };
            let name = global.name.clone()?;
            let binding = global.binding?.binding;
            Some(Variable { name, binding, kind, size: form.size(self.module.to_ctx()), stride })
        };
        let mut variables: Vec<_> = self.module.global_variables.iter().filter_map(variable).collect();
        variables.sort_by_key(|variable| variable.binding);
        variables
    }

    fn kernel(&self, device: &wgpu::Device, name: &str, entry: &str) -> Kernel {
        let label = Some(name);
        let variables = self.variables(entry);
        let slot = |variable: &Variable| wgpu::BindGroupLayoutEntry {
            binding: variable.binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: variable.kind,
                has_dynamic_offset: variable.kind == wgpu::BufferBindingType::Uniform,
                min_binding_size: wgpu::BufferSize::new(variable.size.into()),
            },
            count: None,
        };
        let entries: Vec<_> = variables.iter().map(slot).collect();
        let layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
        let whole =
            wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&whole)),
            module: &self.compiled,
            entry_point: Some(entry),
            // Every kernel writes its workgroup's memory before it reads it.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Kernel { name: name.to_owned(), pipeline, layout, variables }
    }
}
