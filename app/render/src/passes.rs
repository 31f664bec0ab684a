//! The passes of one sample, in their order.

use flotsam_gpu::Gpu;
use wgpu::{TextureFormat, TextureView};

use crate::globals::{ABOVE, MIRROR, SHADOWS};
use crate::items::{Item, Items};
use crate::pipelines::Brush;
use crate::recorder::{Pass, Recorder, Results};
use crate::textures::{DEPTH, LIGHT, NUMBER, Targets, layer};

/// The picture so far, and the depths of its solids and of all that is in it.
pub(crate) struct Canvas {
    pub light: TextureView,
    solid_depth: TextureView,
    nearest_depth: TextureView,
    /// How many layers have been laid. Each reads one pair of textures and writes the other.
    layers: usize,
}

pub(crate) struct Passes<'a> {
    pub gpu: &'a Gpu,
    pub recorder: Recorder<'a>,
    pub targets: &'a mut Targets,
    pub items: &'a Items,
    pub size: [u32; 2],
}

impl Passes<'_> {
    pub fn target(&mut self, name: &'static str, format: TextureFormat) -> TextureView {
        self.targets.get(self.gpu, name, [self.size[0], self.size[1], 1], format)
    }

    pub fn shadows(&mut self, maps: &TextureView, count: usize) {
        for map in 0..count {
            let pass = Pass {
                depth: Some((&layer(maps, map as u32), Some(0.0))),
                view: SHADOWS + map,
                ..Pass::default()
            };
            self.recorder
                .run(pass, &[(Brush::DEPTH, &self.items.props), (Brush::BEAD_DEPTH, &self.items.beads)]);
        }
    }

    pub fn cover(&mut self, cover: &TextureView, has_sea: bool) {
        let side = cover.texture().width();
        let items = self.items;
        let depth = self.targets.get(self.gpu, "cover depth", [side, side, 1], DEPTH);
        let pass =
            Pass { colours: &[cover], depth: Some((&depth, Some(0.0))), view: ABOVE, ..Pass::default() };
        let sea = &Item::screen(0)[..usize::from(has_sea)];
        self.recorder.run(
            pass,
            &[
                (Brush::COVER_SEA, sea),
                (Brush::COVER_HULL, &items.hulls),
                (Brush::COVER_LIQUID, &items.liquids),
            ],
        );
    }

    /// `ground` is the place of its uniforms, and whether it hides what is under it.
    pub fn solids(&mut self, (ground, is_solid): (usize, bool), plate: Option<&TextureView>) -> Canvas {
        let light = self.target("light", LIGHT);
        let depth = self.target("solid depth", DEPTH);
        let Items { props, set, beads, .. } = self.items;
        let ground = Item::screen(ground);
        let strokes = [
            (Brush::DEPTH, &props[..]),
            (Brush::DEPTH, set),
            (Brush::BEAD_DEPTH, beads),
            (Brush::GROUND_DEPTH, &ground[..usize::from(is_solid)]),
        ];
        self.recorder.run(Pass { depth: Some((&depth, Some(0.0))), ..Pass::default() }, &strokes);
        let reads = Results { light: plate, solid_depth: Some(&depth), ..Results::default() };
        let strokes = [
            (Brush::BACKDROP, &ground[..]),
            (Brush::SOLID, props),
            (Brush::SOLID, set),
            (Brush::BEAD, beads),
        ];
        self.recorder.run(
            Pass { colours: &[&light], depth: Some((&depth, None)), reads, ..Pass::default() },
            &strokes,
        );
        Canvas { light, solid_depth: depth.clone(), nearest_depth: depth, layers: 0 }
    }

    /// Draws a layer's near side. Returns its depth, form and tint.
    fn near_side(&mut self, strokes: &[(Brush, &[Item])]) -> [TextureView; 3] {
        let [depth, form, tint] = [("layer depth", DEPTH), ("form", LIGHT), ("tint", LIGHT)]
            .map(|(name, format)| self.target(name, format));
        self.recorder.run(
            Pass { colours: &[&form, &tint], depth: Some((&depth, Some(0.0))), ..Pass::default() },
            strokes,
        );
        [depth, form, tint]
    }

    fn far_side(&mut self, brush: Brush, items: &[Item], clear: f32) -> TextureView {
        let far = self.target("far depth", DEPTH);
        self.recorder.run(Pass { depth: Some((&far, Some(clear))), ..Pass::default() }, &[(brush, items)]);
        far
    }

    fn lay(
        &mut self,
        canvas: &mut Canvas,
        (brush, object): (Brush, usize),
        [depth, form, tint]: &[TextureView; 3],
        other: Option<&TextureView>,
    ) {
        let (light, nearest) = [("other light", "nearest"), ("light", "other nearest")][canvas.layers % 2];
        let light = self.target(light, LIGHT);
        let nearest = self.target(nearest, NUMBER);
        let reads = Results {
            light: Some(&canvas.light),
            layer_depth: Some(depth),
            form: Some(form),
            tint: Some(tint),
            other,
            ..canvas.depths()
        };
        self.recorder.run(
            Pass { colours: &[&light, &nearest], reads, ..Pass::default() },
            &[(brush, &Item::screen(object))],
        );
        canvas.light = light;
        canvas.nearest_depth = nearest;
        canvas.layers += 1;
    }

    /// A liquid's surface, or glass.
    pub fn see_through(&mut self, canvas: &mut Canvas, items: &[Item], object: usize) {
        let near = self.near_side(&[(Brush::LAYER, items)]);
        let far = self.far_side(Brush::FAR_SIDE, items, 0.0);
        self.lay(canvas, (Brush::LAY_LIQUID, object), &near, Some(&far));
    }

    pub fn splats(&mut self, canvas: &mut Canvas, balls: &[Item; 1]) {
        let [mut depth, form, tint] = self.near_side(&[(Brush::SPLAT, balls)]);
        let far = self.far_side(Brush::SPLAT_FAR, balls, 1.0);
        let smoothing = [
            (Brush::SMOOTH[0], self.target("smoothed across", NUMBER)),
            (Brush::SMOOTH[1], self.target("smoothed", NUMBER)),
        ];
        let screen = Item::screen(balls[0].object);
        for (brush, target) in smoothing.iter().cycle().take(4).chain([&(Brush::SPLAT_NORMALS, form.clone())])
        {
            let reads = Results { layer_depth: Some(&depth), ..Results::default() };
            self.recorder.run(Pass { colours: &[target], reads, ..Pass::default() }, &[(*brush, &screen)]);
            if *brush != Brush::SPLAT_NORMALS {
                depth = target.clone();
            }
        }
        self.lay(canvas, (Brush::LAY_LIQUID, balls[0].object), &[depth, form, tint], Some(&far));
    }

    pub fn sea(&mut self, canvas: &mut Canvas, grid: Item, reflects: bool) {
        let object = grid.object;
        let items = self.items;
        let mirror = reflects.then(|| {
            let mirror = self.target("mirror", LIGHT);
            let depth = self.target("far depth", DEPTH);
            let pass = Pass {
                colours: &[&mirror],
                depth: Some((&depth, Some(0.0))),
                view: MIRROR,
                ..Pass::default()
            };
            self.recorder.run(pass, &[(Brush::MIRRORED, &items.props), (Brush::MIRRORED, &items.set)]);
            mirror
        });
        let near = self.near_side(&[(Brush::LID, &items.lids), (Brush::SEA, &[grid])]);
        self.lay(canvas, (Brush::LAY_SEA, object), &near, mirror.as_ref());
    }

    /// Mist, and then volumes.
    pub fn haze(&mut self, canvas: &Canvas, volumes: &[Item]) {
        if !(volumes.is_empty() && self.items.mist.is_empty()) {
            let pass =
                Pass { colours: &[&canvas.light], keeps: true, reads: canvas.depths(), ..Pass::default() };
            self.recorder.run(pass, &[(Brush::MIST, &self.items.mist), (Brush::VOLUME, volumes)]);
        }
    }

    /// Draws one texture from another. It is given `weight` beside what was there.
    pub fn copy(&mut self, brush: Brush, [from, to]: [&TextureView; 2], weight: f64) {
        let reads = Results { light: Some(from), ..Results::default() };
        self.recorder.run(
            Pass { colours: &[to], keeps: weight < 1.0, reads, weight, ..Pass::default() },
            &[(brush, &Item::screen(0))],
        );
    }
}

impl Canvas {
    fn depths(&self) -> Results<'_> {
        Results {
            solid_depth: Some(&self.solid_depth),
            nearest_depth: Some(&self.nearest_depth),
            ..Results::default()
        }
    }
}
