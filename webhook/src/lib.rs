//! Runs a Kubewarden policy module as Kubewarden does: over waPC, in a new instance for each call.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use wapc::WapcHost;
use wasmtime_provider::wasmtime::{Config, Engine, PoolingAllocationConfig};
use wasmtime_provider::{EpochDeadlines, ResourceLimits, WasmtimeEngineProviderBuilder, WasmtimeEngineProviderPre};

/// How often a running guest is checked against its time limit.
const TICK: Duration = Duration::from_millis(100);

/// How much of an instance's memory stays mapped for the next one.
const RESIDENT: usize = 2 << 20;

/// The most calls that may run at once.
pub const MAX_INSTANCES: u32 = 32;

/// A compiled policy module.
pub struct Module {
    compiled: WasmtimeEngineProviderPre,
    deadlines: EpochDeadlines,
}

impl Module {
    /// Compiles `wasm`. Each call is stopped after `time`, or when it wants more than `memory` bytes.
    pub fn new(wasm: &[u8], time: Duration, memory: usize) -> Result<Self> {
        // Each instance still starts from zeroed memory, but in pages that are mapped already. `pagemap_scan` would
        // zero fewer, but it passes over a page that is swapped out.
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(MAX_INSTANCES)
            .total_tables(MAX_INSTANCES)
            .total_core_instances(MAX_INSTANCES)
            .total_gc_heaps(0);
        pool.linear_memory_keep_resident(RESIDENT).table_keep_resident(RESIDENT);
        let engine = Engine::new(Config::new().epoch_interruption(true).allocation_strategy(pool))
            .map_err(|error| anyhow!("{error}"))?;
        let clock = engine.weak();
        thread::spawn(move || {
            while let Some(engine) = clock.upgrade() {
                engine.increment_epoch();
                thread::sleep(TICK);
            }
        });
        let compiled = WasmtimeEngineProviderBuilder::new()
            .engine(engine)
            .module_bytes(wasm)
            .enable_resource_limits(ResourceLimits { max_memory_size: Some(memory), max_table_elements: None })
            .build_pre()
            .context("cannot compile the module")?;
        // The first tick may come at once.
        let ticks = time.div_duration_f64(TICK).ceil() as u64 + 1;
        Ok(Self { compiled, deadlines: EpochDeadlines { wapc_init: ticks, wapc_func: ticks } })
    }

    /// Calls `operation`. `host` gets the namespace, operation and payload of each host call.
    pub fn call(
        &self,
        operation: &str,
        payload: &[u8],
        host: impl Fn(&str, &str, &[u8]) -> Result<Vec<u8>, String> + Send + Sync + 'static,
    ) -> Result<Vec<u8>> {
        let callback = move |_, binding: &str, namespace: &str, operation: &str, payload: &[u8]| match binding {
            "kubewarden" => Ok(host(namespace, operation, payload)?),
            _ => Err(format!("unknown binding: {binding}").into()),
        };
        let instance =
            WapcHost::new(Box::new(self.compiled.rehydrate(Some(self.deadlines))?), Some(Box::new(callback)))?;
        Ok(instance.call(operation, payload)?)
    }
}
