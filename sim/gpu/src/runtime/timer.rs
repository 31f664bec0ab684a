//! How long the device spent on each stage.

use std::time::{Duration, Instant};

use flotsam_sim::{Error, Span};

use super::{Buffer, Gpu, Part};

/// Passes between two waits. Any more go unmeasured.
const MAX_PASSES: usize = 512;

pub(super) struct Timer {
    /// `None` on an adapter without timestamps, where all the work up to a wait is one span.
    queries: Option<wgpu::QuerySet>,
    ticks: Buffer,
    nanoseconds_per_tick: f64,
    stages: Vec<&'static str>,
    first_submitted: Option<Instant>,
}

impl Timer {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2 * MAX_PASSES as u32,
        };
        let is_able = gpu.device().features().contains(wgpu::Features::TIMESTAMP_QUERY);
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        Ok(Self {
            queries: gpu.guarded(|device| is_able.then(|| device.create_query_set(&descriptor)))?,
            ticks: Buffer::with_usage(gpu, "timestamps", 16, MAX_PASSES, usage)?,
            nanoseconds_per_tick: gpu.queue().get_timestamp_period().into(),
            stages: Vec::new(),
            first_submitted: None,
        })
    }

    pub fn time_pass(&mut self, stage: &'static str) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        self.first_submitted.get_or_insert_with(Instant::now);
        let query_set = self.queries.as_ref().filter(|_| self.stages.len() < MAX_PASSES)?;
        let first = 2 * self.stages.len() as u32;
        self.stages.push(stage);
        Some(wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        })
    }

    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        if let Some(queries) = self.queries.as_ref().filter(|_| !self.stages.is_empty()) {
            encoder.resolve_query_set(queries, 0..2 * self.stages.len() as u32, self.ticks.raw(), 0);
        }
    }

    pub fn part(&self) -> Part<'_> {
        (&self.ticks, 0..self.stages.len())
    }

    /// Call it just after the wait for `ticks`: the device's clock is lined up with ours there.
    pub fn finish(&mut self, ticks: &[[u64; 2]], spans: &mut Vec<Span>) {
        let now = Instant::now();
        let first = spans.len();
        let Some(submitted) = self.first_submitted.take() else { return };
        if self.queries.is_none() {
            spans.push(Span {
                fluid: None,
                name: Gpu::UNTIMED_STAGES,
                on_gpu: true,
                start: submitted,
                duration: now - submitted,
            });
        }
        let last = ticks.iter().map(|[_, end]| *end).max().unwrap_or(0);
        let between = |from: u64, to: u64| {
            Duration::from_nanos((to.saturating_sub(from) as f64 * self.nanoseconds_per_tick) as u64)
                .min(now - submitted)
        };
        for (&name, &[start, end]) in self.stages.iter().zip(ticks) {
            let duration = between(start, end);
            match spans[first..].last_mut() {
                Some(span) if span.name == name => span.duration += duration,
                _ => spans.push(Span {
                    fluid: None,
                    name,
                    on_gpu: true,
                    start: now - between(start, last),
                    duration,
                }),
            }
        }
        self.stages.clear();
    }
}
