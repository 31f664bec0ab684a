//! What takes long to derive from a mesh. It is made when it is first asked for, and a [`MeshStore`] keeps it between
//! processes.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bvh::Bvh;
use super::{Mesh, Pose};
use crate::error::{Error, check_cancel};
use crate::simd::simd_name;
use crate::versions::Component;

/// A mesh with fewer triangles is prepared about as quickly as the result could be read from a file.
const MANY_TRIANGLES: usize = 20_000;
/// How often a caller that waits for another thread looks at `cancel`.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Keeps what is derived from meshes, and hears of the work. See [`Shape::use_store`](super::Shape::use_store).
pub trait MeshStore: Send + Sync {
    /// What was kept for `recipe`, which holds all that the result depends on.
    fn recall(&self, recipe: &[u8]) -> Option<Vec<u8>>;

    fn keep(&self, recipe: &[u8], bytes: &[u8]);

    /// Some work begins, which `what` describes for the user. It ends when the result is dropped.
    fn begin(&self, what: &str) -> Box<dyn Any>;
}

/// A thing that is derived from a mesh, with all that it depends on besides the mesh.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) enum Product {
    /// `thickness` is a shell's, and thin walls are padded to reach `half` to both sides.
    DistanceField {
        resolution: u32,
        thickness: Option<f32>,
        half: f32,
    },
    HullPoints,
    ConvexParts {
        is_solid: bool,
    },
    TriangleCollider {
        place: Pose,
    },
    SurfaceSamples {
        spacing: f32,
    },
    WaveHull {
        volume: f64,
        thickness: Option<f32>,
    },
}

impl Product {
    fn activity(self) -> &'static str {
        match self {
            Self::DistanceField { .. } => "making the distance field",
            Self::HullPoints => "finding the convex hull",
            Self::ConvexParts { .. } => "finding the convex parts",
            Self::TriangleCollider { .. } => "making the collider",
            Self::SurfaceSamples { .. } => "sampling the surface",
            Self::WaveHull { .. } => "making the hull",
        }
    }

    fn is_slow(self, mesh: &Mesh) -> bool {
        mesh.triangles.len() >= MANY_TRIANGLES || matches!(self, Self::ConvexParts { .. })
    }

    /// A collider of triangles is several times the size of its mesh, and as slow to read as to make.
    fn is_worth_storing(self, mesh: &Mesh) -> bool {
        self.is_slow(mesh) && !matches!(self, Self::TriangleCollider { .. })
    }
}

type Slot = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

pub(crate) struct Derived {
    pub mesh: Arc<Mesh>,
    /// The hash of the mesh's positions and triangles.
    hash: OnceLock<[u8; 32]>,
    bvh: OnceLock<Bvh>,
    slots: Mutex<Vec<(Product, Slot)>>,
    store: Mutex<Option<Arc<dyn MeshStore>>>,
}

impl Derived {
    pub fn of(mesh: Arc<Mesh>) -> Arc<Self> {
        Arc::new(Self {
            mesh,
            hash: OnceLock::new(),
            bvh: OnceLock::new(),
            slots: Mutex::default(),
            store: Mutex::default(),
        })
    }

    pub fn use_store(&self, store: Arc<dyn MeshStore>) {
        *self.store.lock().unwrap_or_else(PoisonError::into_inner) = Some(store);
    }

    pub fn bvh(&self, cancel: &AtomicBool) -> Result<&Bvh, Error> {
        match self.bvh.get() {
            Some(known) => Ok(known),
            None => Bvh::of(&self.mesh, cancel).map(|made| self.bvh.get_or_init(|| made)),
        }
    }

    /// A product from memory, from the store, or else by `make`. Each product has one type.
    pub fn get<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &self,
        product: Product,
        make: impl FnOnce() -> Result<T, Error>,
    ) -> Result<Arc<T>, Error> {
        let slot = self.slot(product);
        // Nothing is locked while it is made: that work is parallel, and its threads may come back here.
        if slot.get().is_none() {
            slot.set(Arc::new(self.recall_or_make(product, make)?)).ok();
        }
        Ok(contents(&slot).expect("it has just been filled"))
    }

    /// Like [`Self::get`], for work that cannot be interrupted. It runs on a thread that a cancelled caller
    /// leaves behind, and that the next caller waits for. `None` if the work panics, as parry's may on a
    /// degenerate mesh.
    pub fn get_detached<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        self: &Arc<Self>,
        product: Product,
        cancel: &AtomicBool,
        make: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Option<Arc<T>>, Error> {
        if !product.is_slow(&self.mesh) {
            return self.get(product, || Ok(make())).map(Some);
        }
        let slot = self.slot(product);
        if slot.get().is_none() {
            check_cancel(cancel)?;
            let (finished, waiting) = channel::<()>();
            let derived = self.clone();
            std::thread::spawn(move || {
                let made = || derived.recall_or_make(product, || Ok(make())).expect("`make` gives no error");
                derived.slot(product).get_or_init(|| Arc::new(made()));
                drop(finished);
            });
            while waiting.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                check_cancel(cancel)?;
            }
            check_cancel(cancel)?;
        }
        Ok(contents(&slot))
    }

    fn slot(&self, product: Product) -> Slot {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let place = slots.iter().position(|(known, _)| *known == product).unwrap_or_else(|| {
            slots.push((product, Slot::default()));
            slots.len() - 1
        });
        slots[place].1.clone()
    }

    fn recall_or_make<T: Serialize + DeserializeOwned>(
        &self,
        product: Product,
        make: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(store) = self.store.lock().unwrap_or_else(PoisonError::into_inner).clone() else {
            return make();
        };
        let recipe = product.is_worth_storing(&self.mesh).then(|| self.recipe(product));
        let stored = recipe.as_ref().and_then(|recipe| store.recall(recipe));
        if let Some(known) = stored.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok(known);
        }
        let _activity =
            store.begin(&format!("{} of {} triangles", product.activity(), self.mesh.triangles.len()));
        let made = make()?;
        if let Some(recipe) = recipe {
            store.keep(&recipe, &postcard::to_stdvec(&made).expect("a product is plain data"));
        }
        Ok(made)
    }

    /// It has every solver's version, since a change to a product may show only in the solver that uses it.
    fn recipe(&self, product: Product) -> Vec<u8> {
        let hash = self.hash.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            hasher.update(&(self.mesh.positions.len() as u64).to_le_bytes());
            hasher.update(bytemuck::cast_slice(&self.mesh.positions));
            hasher.update(bytemuck::cast_slice(&self.mesh.triangles));
            hasher.finalize().into()
        });
        let versions = Component::ALL.map(|component| component.version().number);
        postcard::to_stdvec(&(product, hash, &versions[..], simd_name())).expect("a recipe is plain data")
    }
}

fn contents<T: Send + Sync + 'static>(slot: &Slot) -> Option<Arc<T>> {
    Some(slot.get()?.clone().downcast().expect("each product has one type"))
}
