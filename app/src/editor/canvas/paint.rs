//! Draws what is in view of the nodes and wires, and describes it to tooltips and screen readers.

use std::collections::HashMap;

use eframe::egui::emath::TSTransform;
use eframe::egui::text::{LayoutJob, TextWrapping};
use eframe::egui::{
    self, Align2, Color32, CornerRadius, FontId, Pos2, Rect, Sense, Shape, Stroke, StrokeKind, Vec2, pos2,
    vec2,
};
use flotsam_graph::{Diagnostic, Lane, Phase};

use super::cards::{Card, Cards, Form, HEADER, INPUT, Link, Pin, ROW, WIDTH, curve};
use crate::editor::scope::Seen;
use crate::editor::{fonts, theme, widgets};
use crate::units;

/// The zooms below which names, and then all other text, would be too small to read.
const NAMES: f32 = 0.2;
const DETAILS: f32 = 0.42;

/// What the engine has to say of one node.
#[derive(Default)]
struct News<'a> {
    problems: Vec<&'a Diagnostic>,
    seconds: f64,
    is_on_gpu: bool,
    reading: Option<f64>,
}

pub struct Easel<'a> {
    ui: &'a egui::Ui,
    painter: egui::Painter,
    to_screen: TSTransform,
    cards: &'a Cards,
    seen: Seen<'a>,
    news: HashMap<&'a str, News<'a>>,
    frame_seconds: f64,
}

impl<'a> Easel<'a> {
    pub fn new(
        ui: &'a egui::Ui,
        (area, to_screen): (Rect, TSTransform),
        cards: &'a Cards,
        seen: Seen<'a>,
    ) -> Self {
        let mut news = HashMap::<&str, News>::new();
        let status = seen.status;
        for (holder, problem) in
            status.diagnostics().filter_map(|own| Some((seen.scope.holder(own.node()?)?, own)))
        {
            news.entry(holder).or_default().problems.push(problem);
        }
        let repeated = status.pipeline.stages.iter().filter(|stage| stage.phase != Phase::Once);
        for (holder, stage) in repeated.filter_map(|stage| Some((seen.scope.holder(&stage.node)?, stage))) {
            let own = news.entry(holder).or_default();
            own.seconds += stage.seconds.unwrap_or(0.0);
            own.is_on_gpu |= stage.placement.lane == Lane::Gpu;
        }
        for (name, value) in status.view.iter().flat_map(|view| &view.probes) {
            name.strip_prefix(&seen.scope.prefix)
                .into_iter()
                .for_each(|own| news.entry(own).or_default().reading = Some(*value));
        }
        let frame_seconds = status.pipeline.frame_seconds(None);
        Self { ui, painter: ui.painter_at(area), to_screen, cards, seen, news, frame_seconds }
    }

    /// `marked` are wires that are about to change.
    pub fn paint(&self, marked: &[Link]) {
        let area = self.painter.clip_rect();
        let spacing = 80.0 * self.to_screen.scaling.max(0.3);
        self.painter.rect_filled(area, 0.0, theme::well());
        let grid = Stroke::new(1.0, theme::well().lerp_to_gamma(theme::line(), 0.25));
        let offset = self.to_screen.translation - area.min.to_vec2();
        let first = area.min + vec2(offset.x.rem_euclid(spacing), offset.y.rem_euclid(spacing));
        (0..=(area.width() / spacing) as usize)
            .for_each(|line| _ = self.painter.vline(first.x + spacing * line as f32, area.y_range(), grid));
        (0..=(area.height() / spacing) as usize)
            .for_each(|line| _ = self.painter.hline(area.x_range(), first.y + spacing * line as f32, grid));
        let view = self.to_screen.inverse() * area;
        let shown =
            || self.cards.all.iter().enumerate().filter(|(_, card)| card.rect.expand(60.0).intersects(view));
        shown().filter(|(_, card)| card.is_layout()).for_each(|(_, card)| self.sheet(card));
        for link in &self.cards.links {
            let [from, to] = [link.from, link.to].map(|pin| self.cards.place(pin));
            if Rect::from_two_pos(from, to).expand(60.0).intersects(view) {
                let colour = theme::of_port(self.cards.port(link.from).port_type).gamma_multiply(0.8);
                self.wire(from, to, if marked.contains(link) { theme::strong() } else { colour });
            }
        }
        shown().filter(|(_, card)| !card.is_layout()).for_each(|(index, card)| self.node(index, card));
        shown().for_each(|(_, card)| self.complain(card));
    }

    pub fn wire(&self, from: Pos2, to: Pos2, colour: Color32) {
        let pieces = (from.distance(to) * self.to_screen.scaling / 8.0).clamp(4.0, 28.0) as usize;
        let points = curve(from, to, pieces).map(|point| self.to_screen * point).collect();
        self.painter.add(Shape::line(points, Stroke::new((2.4 * self.to_screen.scaling).max(1.0), colour)));
    }

    /// In so many `rows` of at most `width`.
    fn text(
        &self,
        (at, anchor): (Pos2, Align2),
        text: &str,
        (size, colour): (f32, Color32),
        (width, rows): (f32, usize),
    ) -> Rect {
        // Few sizes keep the glyph atlas small while zooming.
        let font = FontId::proportional((2.0 * size * self.to_screen.scaling).round().max(2.0) / 2.0);
        let mut job = LayoutJob::simple(
            fonts::in_drawing_order(&text.chars().take(2000).collect::<String>()),
            font,
            colour,
            0.0,
        );
        job.wrap = TextWrapping {
            max_width: (width * self.to_screen.scaling).round(),
            max_rows: rows,
            break_anywhere: rows == 1,
            ..Default::default()
        };
        let galley = self.painter.layout_job(job);
        let rect = anchor.anchor_size(self.to_screen * at, galley.size());
        self.painter.galley(rect.min, galley, colour);
        rect
    }

    fn describe(
        &self,
        rect: Rect,
        id: impl std::hash::Hash + std::fmt::Debug,
        label: impl Fn() -> String,
    ) -> egui::Response {
        let response =
            self.ui.interact(rect.intersect(self.painter.clip_rect()), self.ui.id().with(id), Sense::hover());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, label()));
        response
    }

    fn outline(&self, card: &Card, usual: Color32) -> Stroke {
        let worst = self
            .news
            .get(card.name.as_str())
            .and_then(|own| own.problems.iter().max_by_key(|own| own.severity()));
        match self.seen.selection.contains(&card.name) {
            true => Stroke::new(2.0, theme::strong()),
            false => {
                worst.map_or(Stroke::new(1.0, usual), |worst| Stroke::new(2.0, theme::of_diagnostic(worst)))
            }
        }
    }

    /// A note or a frame.
    fn sheet(&self, card: &Card) {
        let (Form::Note(text, tint) | Form::Frame(text, tint)) = &card.form else { return };
        let rect = self.to_screen * card.rect;
        let fill = theme::well().lerp_to_gamma(*tint, if card.is_frame() { 0.14 } else { 0.3 });
        self.painter.rect(rect, 5.0, fill, self.outline(card, tint.gamma_multiply(0.6)), StrokeKind::Outside);
        self.painter
            .line_segment([rect.max - vec2(11.0, 3.0), rect.max - vec2(3.0, 11.0)], Stroke::new(1.5, *tint));
        let rows = if card.is_frame() { 1 } else { ((card.rect.height() - 8.0) / 16.0).max(1.0) as usize };
        let words = if text.is_empty() { "Double-click to write" } else { text };
        let look = (
            if card.is_frame() { 15.0 } else { 13.0 },
            if text.is_empty() { theme::faint() } else { theme::text() },
        );
        self.text(
            (card.rect.min + vec2(8.0, 5.0), Align2::LEFT_TOP),
            words,
            look,
            (card.rect.width() - 16.0, rows),
        );
        self.describe(self.to_screen * card.grip(), &card.name, || card.name.clone());
    }

    fn node(&self, index: usize, card: &Card) {
        let rect = self.to_screen * card.rect;
        let zoom = self.to_screen.scaling;
        let news = self.news.get(card.name.as_str());
        let radius = (5.0 * zoom) as u8;
        let header = rect.with_max_y(rect.top() + HEADER * zoom);
        if card.form == Form::Group {
            self.painter.rect_filled(rect.translate(Vec2::splat(5.0 * zoom)), radius, theme::line());
        }
        let fill = if card.is_bypassed { theme::panel() } else { theme::raised() };
        self.painter.rect(rect, radius, fill, self.outline(card, theme::line()), StrokeKind::Outside);
        let tint = card
            .ports
            .iter()
            .rev()
            .flatten()
            .next()
            .map_or(theme::faint(), |port| theme::of_port(port.port_type));
        let top = CornerRadius { nw: radius, ne: radius, sw: 0, se: 0 };
        self.painter.rect_filled(
            header,
            top,
            theme::panel().lerp_to_gamma(tint, if card.is_bypassed { 0.08 } else { 0.38 }),
        );
        let is_viewed =
            self.seen.viewed.and_then(|own| own.strip_prefix(&self.seen.scope.prefix)) == Some(&card.name);
        if is_viewed {
            self.painter.rect_stroke(
                rect.expand(4.0),
                radius + 3,
                Stroke::new(2.0, theme::accent()),
                StrokeKind::Outside,
            );
        }
        if zoom < NAMES {
            return;
        }
        let look = (
            if zoom < DETAILS { 20.0 } else { 13.5 },
            if card.is_bypassed { theme::faint() } else { theme::strong() },
        );
        let name = self.text(
            (card.rect.min + vec2(8.0, 0.5 * HEADER), Align2::LEFT_CENTER),
            &card.name,
            look,
            (WIDTH - 14.0, 1),
        );
        card.is_bypassed
            .then(|| self.painter.hline(name.x_range(), name.center().y, Stroke::new(1.0, theme::text())));
        self.describe(header, &card.name, || card.name.clone()).on_hover_ui(|ui| {
            ui.strong(format!("{}: {}", card.name, card.title));
            ui.label(card.help);
            news.iter()
                .flat_map(|own| &own.problems)
                .take(8)
                .for_each(|own| _ = ui.colored_label(theme::of_diagnostic(own), own.message()));
        });
        self.cards.pins(index).for_each(|pin| self.pin(card, pin));
        if let Some(news) = news.filter(|_| zoom >= DETAILS) {
            self.figures(card, news);
        }
    }

    fn figures(&self, card: &Card, news: &News) {
        if news.seconds >= 1e-4 {
            let lane = if news.is_on_gpu { Lane::Gpu } else { Lane::Cpu };
            let share = units::share(news.seconds / self.frame_seconds);
            let text =
                format!("{}  {}  {share}", lane.name().to_uppercase(), units::milliseconds(news.seconds));
            let rect = self.text(
                (card.rect.min + vec2(2.0, -3.0), Align2::LEFT_BOTTOM),
                &text,
                (11.0, theme::of_lane(lane)),
                (WIDTH, 1),
            );
            self.describe(rect, (&card.name, "time"), || text.clone())
                .on_hover_text("Its device, its time in a frame, and its share of all the work");
        }
        if let Some(value) = news.reading {
            let at = pos2(card.rect.right() - 8.0, card.rect.top() + HEADER + 3.0 + 0.5 * ROW);
            self.text(
                (at, Align2::RIGHT_CENTER),
                &widgets::reading(value),
                (12.5, theme::text()),
                (0.55 * WIDTH, 1),
            );
        }
    }

    fn pin(&self, card: &Card, pin: Pin) {
        let port = self.cards.port(pin);
        let place = self.cards.place(pin);
        let zoom = self.to_screen.scaling;
        let rect = Rect::from_center_size(self.to_screen * place, Vec2::splat(10.0 * zoom));
        let colour = theme::of_port(port.port_type);
        match port.many && pin.side == INPUT {
            true => self.painter.rect_filled(rect.expand2(vec2(-zoom, 2.0 * zoom)), 1.0, colour),
            false => self.painter.circle_filled(rect.center(), 5.0 * zoom, colour),
        };
        if zoom >= DETAILS {
            let (shift, anchor) =
                if pin.side == INPUT { (10.0, Align2::LEFT_CENTER) } else { (-10.0, Align2::RIGHT_CENTER) };
            let room =
                if card.ports[1 - pin.side].len() > pin.port { 0.5 * WIDTH - 9.0 } else { WIDTH - 20.0 };
            self.text((place + vec2(shift, 0.0), anchor), &port.name, (12.0, theme::faint()), (room, 1));
            let label = || format!("{}.{} {}", card.name, port.name, ["input", "output"][pin.side]);
            self.describe(rect.expand(2.0), (&card.name, pin.side, pin.port), label).on_hover_ui(|ui| {
                ui.label(format!("{}. {}", theme::title(port.port_type.name), port.help));
                (port.many && pin.side == INPUT).then(|| ui.weak("It takes any number of wires."));
            });
        }
    }

    /// A node's worst problem, under it.
    fn complain(&self, card: &Card) {
        let worst = self
            .news
            .get(card.name.as_str())
            .and_then(|own| own.problems.iter().rev().max_by_key(|own| own.severity()));
        if let Some(worst) = worst.filter(|_| self.to_screen.scaling >= DETAILS) {
            let backing = self.painter.add(Shape::Noop);
            let at = card.rect.left_bottom() + vec2(2.0, 6.0);
            let rect = self.text(
                (at, Align2::LEFT_TOP),
                &format!("⚠ {}", worst.message()),
                (11.0, theme::of_diagnostic(worst)),
                (1.3 * WIDTH, 3),
            );
            self.painter
                .set(backing, Shape::rect_filled(rect.expand(2.0), 3.0, theme::well().gamma_multiply(0.9)));
        }
    }
}
