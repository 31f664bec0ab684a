//! The passes of one sample.

use flotsam_gpu::Gpu;
use wgpu::{TextureFormat, TextureView};

use crate::draw_list::{Draw, DrawList};
use crate::globals::{FIRST_SHADOW_VIEW, MIRROR_VIEW, TOP_VIEW};
use crate::pipelines::Technique;
use crate::recorder::{DepthTarget, Pass, PassInputs, Recorder};
use crate::textures::{DEPTH, HDR, SCALAR, Targets, layer};

/// How often the depths of splatted particles are smoothed across and then down.
const SMOOTHING_ROUNDS: usize = 2;

/// The picture so far, with the depths of its solids and of all that is in it.
pub(crate) struct Composite {
    pub colour: TextureView,
    solid_depth: TextureView,
    nearest_depth: TextureView,
    /// How many layers it has. Each reads one pair of textures and writes the other.
    layers: usize,
}

impl Composite {
    fn depths(&self) -> PassInputs<'_> {
        PassInputs {
            solid_depth: Some(&self.solid_depth),
            nearest_depth: Some(&self.nearest_depth),
            ..PassInputs::default()
        }
    }
}

/// The near side of one layer of water or glass.
struct GBuffer {
    depth: TextureView,
    normal: TextureView,
    tint: TextureView,
}

pub(crate) struct Passes<'a> {
    pub gpu: &'a Gpu,
    pub recorder: Recorder<'a>,
    pub targets: &'a mut Targets,
    pub draws: &'a DrawList,
    pub size: [u32; 2],
}

impl Passes<'_> {
    /// A texture of the picture's size.
    pub fn target(&mut self, name: &'static str, format: TextureFormat) -> TextureView {
        self.targets.get(self.gpu, name, [self.size[0], self.size[1], 1], format)
    }

    pub fn shadow_maps(&mut self, maps: &TextureView, count: usize) {
        let DrawList { props, beads, .. } = self.draws;
        for map in 0..count {
            let depth = layer(maps, map as u32);
            let pass = Pass {
                depth: DepthTarget::cleared(&depth),
                view: FIRST_SHADOW_VIEW + map,
                ..Pass::default()
            };
            self.recorder.run(pass, &[(Technique::DEPTH, props), (Technique::BEAD_DEPTH, beads)]);
        }
    }

    pub fn water_map(&mut self, map: &TextureView, has_sea: bool) {
        let side = map.texture().width();
        let DrawList { hulls, liquids, .. } = self.draws;
        let depth = self.targets.get(self.gpu, "water map depth", [side, side, 1], DEPTH);
        let pass =
            Pass { colours: &[map], depth: DepthTarget::cleared(&depth), view: TOP_VIEW, ..Pass::default() };
        let screen = Draw::screen(0);
        let batches = [
            (Technique::WATER_MAP_SEA, if has_sea { &screen[..] } else { &[] }),
            (Technique::WATER_MAP_HULL, hulls),
            (Technique::WATER_MAP_LIQUID, liquids),
        ];
        self.recorder.run(pass, &batches);
    }

    /// Draws the depths first, since the occlusion reads them. `ground` is the index of the ground's
    /// uniforms.
    pub fn solids(
        &mut self,
        ground: usize,
        ground_is_opaque: bool,
        plate: Option<&TextureView>,
    ) -> Composite {
        let colour = self.target("colour", HDR);
        let depth = self.target("solid depth", DEPTH);
        let DrawList { props, set, beads, .. } = self.draws;
        let ground = Draw::screen(ground);
        let batches = [
            (Technique::DEPTH, &props[..]),
            (Technique::DEPTH, set),
            (Technique::BEAD_DEPTH, beads),
            (Technique::GROUND_DEPTH, if ground_is_opaque { &ground } else { &[] }),
        ];
        self.recorder.run(Pass { depth: DepthTarget::cleared(&depth), ..Pass::default() }, &batches);

        let pass = Pass {
            colours: &[&colour],
            depth: Some(DepthTarget { texture: &depth, clear: None }),
            inputs: PassInputs { scene_colour: plate, solid_depth: Some(&depth), ..PassInputs::default() },
            ..Pass::default()
        };
        let batches = [
            (Technique::BACKDROP, &ground[..]),
            (Technique::SOLID, props),
            (Technique::SOLID, set),
            (Technique::BEAD, beads),
        ];
        self.recorder.run(pass, &batches);
        Composite { colour, solid_depth: depth.clone(), nearest_depth: depth, layers: 0 }
    }

    /// Composites the glass, the sea and the liquids. Glass comes again at the end, where it is in front of
    /// those.
    pub fn layers(&mut self, composite: &mut Composite, sea: Option<Draw>, sea_reflects: bool) {
        let DrawList { glass, liquids, splats, .. } = self.draws;
        let has_water = sea.is_some() || !liquids.is_empty() || !splats.is_empty();
        for layer in glass {
            self.mesh_layer(composite, &layer.draws, layer.before_water);
        }
        if let Some(grid) = sea {
            self.sea_layer(composite, grid, sea_reflects);
        }
        for liquid in liquids {
            self.mesh_layer(composite, std::slice::from_ref(liquid), liquid.object);
        }
        for particles in splats {
            self.splat_layer(composite, particles);
        }
        if has_water {
            for layer in glass {
                self.mesh_layer(composite, &layer.draws, layer.after_water);
            }
        }
    }

    fn gbuffer(&mut self, batches: &[(Technique, &[Draw])]) -> GBuffer {
        let depth = self.target("layer depth", DEPTH);
        let normal = self.target("layer normal", HDR);
        let tint = self.target("layer tint", HDR);
        let pass =
            Pass { colours: &[&normal, &tint], depth: DepthTarget::cleared(&depth), ..Pass::default() };
        self.recorder.run(pass, batches);
        GBuffer { depth, normal, tint }
    }

    fn far_side(&mut self, technique: Technique, draws: &[Draw], clear: f32) -> TextureView {
        let far = self.target("far depth", DEPTH);
        let depth = Some(DepthTarget { texture: &far, clear: Some(clear) });
        self.recorder.run(Pass { depth, ..Pass::default() }, &[(technique, draws)]);
        far
    }

    fn add_layer(
        &mut self,
        composite: &mut Composite,
        technique: Technique,
        object: usize,
        gbuffer: &GBuffer,
        extra: Option<&TextureView>,
    ) {
        let is_even = composite.layers.is_multiple_of(2);
        let colour = self.target(if is_even { "other colour" } else { "colour" }, HDR);
        let nearest = self.target(if is_even { "nearest" } else { "other nearest" }, SCALAR);
        let inputs = PassInputs {
            scene_colour: Some(&composite.colour),
            layer_depth: Some(&gbuffer.depth),
            layer_normal: Some(&gbuffer.normal),
            layer_tint: Some(&gbuffer.tint),
            layer_extra: extra,
            ..composite.depths()
        };
        let pass = Pass { colours: &[&colour, &nearest], inputs, ..Pass::default() };
        self.recorder.run(pass, &[(technique, &Draw::screen(object))]);
        composite.colour = colour;
        composite.nearest_depth = nearest;
        composite.layers += 1;
    }

    /// A liquid's surface, or glass.
    fn mesh_layer(&mut self, composite: &mut Composite, draws: &[Draw], object: usize) {
        let gbuffer = self.gbuffer(&[(Technique::LAYER, draws)]);
        let far = self.far_side(Technique::BACK_FACES, draws, 0.0);
        self.add_layer(composite, Technique::COMPOSITE_LIQUID, object, &gbuffer, Some(&far));
    }

    fn splat_layer(&mut self, composite: &mut Composite, particles: &Draw) {
        let object = particles.object;
        let draws = std::slice::from_ref(particles);
        let mut gbuffer = self.gbuffer(&[(Technique::SPLAT, draws)]);
        let far = self.far_side(Technique::SPLAT_FAR, draws, 1.0);
        let across = self.target("smoothed across", SCALAR);
        let smoothed = self.target("smoothed", SCALAR);
        let mut filter = |technique, depth: &TextureView, result: &TextureView| {
            let inputs = PassInputs { layer_depth: Some(depth), ..PassInputs::default() };
            let pass = Pass { colours: &[result], inputs, ..Pass::default() };
            self.recorder.run(pass, &[(technique, &Draw::screen(object))]);
        };
        for _ in 0..SMOOTHING_ROUNDS {
            filter(Technique::SMOOTH_ACROSS, &gbuffer.depth, &across);
            filter(Technique::SMOOTH_DOWN, &across, &smoothed);
            gbuffer.depth = smoothed.clone();
        }
        filter(Technique::SPLAT_NORMALS, &gbuffer.depth, &gbuffer.normal);
        self.add_layer(composite, Technique::COMPOSITE_LIQUID, object, &gbuffer, Some(&far));
    }

    fn sea_layer(&mut self, composite: &mut Composite, grid: Draw, reflects: bool) {
        let object = grid.object;
        let DrawList { props, set, lids, .. } = self.draws;
        let reflection = reflects.then(|| {
            let colour = self.target("planar reflection", HDR);
            let depth = self.target("far depth", DEPTH);
            let pass = Pass {
                colours: &[&colour],
                depth: DepthTarget::cleared(&depth),
                view: MIRROR_VIEW,
                ..Pass::default()
            };
            self.recorder.run(pass, &[(Technique::MIRRORED, props), (Technique::MIRRORED, set)]);
            colour
        });
        let gbuffer = self.gbuffer(&[(Technique::LID, lids), (Technique::SEA, &[grid])]);
        self.add_layer(composite, Technique::COMPOSITE_SEA, object, &gbuffer, reflection.as_ref());
    }

    pub fn mist_and_volumes(&mut self, composite: &Composite, volumes: &[Draw]) {
        let mist = &self.draws.mist;
        if !(volumes.is_empty() && mist.is_empty()) {
            let inputs = composite.depths();
            let pass = Pass { colours: &[&composite.colour], keeps_colours: true, inputs, ..Pass::default() };
            self.recorder.run(pass, &[(Technique::MIST, mist), (Technique::VOLUME, volumes)]);
        }
    }

    /// Draws one texture from another, with a `weight` beside what was there.
    pub fn blit(&mut self, technique: Technique, from: &TextureView, to: &TextureView, weight: f64) {
        let pass = Pass {
            colours: &[to],
            keeps_colours: weight < 1.0,
            inputs: PassInputs { scene_colour: Some(from), ..PassInputs::default() },
            blend_constant: weight,
            ..Pass::default()
        };
        self.recorder.run(pass, &[(technique, &Draw::screen(0))]);
    }
}
