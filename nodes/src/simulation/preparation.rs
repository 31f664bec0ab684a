//! What solvers derive from a mesh can take seconds, so it is kept in the cache and shown as progress.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use flotsam_graph::{Cache, Context, Trace};
use flotsam_sim::geometry::{MeshStore, Shape};

struct Store {
    /// That the user is told is being prepared.
    node: String,
    cache: Option<Arc<Cache>>,
    trace: Arc<Trace>,
}

impl MeshStore for Store {
    fn recall(&self, recipe: &[u8]) -> Option<Vec<u8>> {
        self.cache.as_ref()?.get_derived(recipe)
    }

    fn keep(&self, recipe: &[u8], bytes: &[u8]) {
        if let Some(cache) = &self.cache {
            cache.put_derived(recipe, bytes);
        }
    }

    fn begin(&self, what: &str) -> Box<dyn Any> {
        Box::new(self.trace.begin(&self.node, what))
    }
}

/// Gives each shape a store, under the first node that comes with it.
pub fn use_cache<'a>(context: &Context, shapes: impl IntoIterator<Item = (&'a str, &'a Arc<Shape>)>) {
    let mut seen = HashSet::new();
    for (node, shape) in shapes.into_iter().filter(|(_, shape)| seen.insert(Arc::as_ptr(shape))) {
        let resources = context.resources;
        let store =
            Store { node: node.into(), cache: resources.cache.clone(), trace: resources.trace.clone() };
        shape.use_store(&(Arc::new(store) as Arc<dyn MeshStore>));
    }
}
