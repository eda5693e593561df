//! Prints the `answer` of a WebAssembly module in text form, which wasmi runs with fuel on.

use std::error::Error;

use wasmi::{Config, Engine, Linker, Module, Store};

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1).ok_or("usage: wasmi-peer FILE.wat")?;
    let engine = Engine::new(Config::default().consume_fuel(true));
    let module = Module::new(&engine, std::fs::read(file)?)?;
    let mut store = Store::new(&engine, ());
    store.set_fuel(u64::MAX)?;
    let instance = Linker::new(&engine).instantiate_and_start(&mut store, &module)?;
    println!("{}", instance.get_typed_func::<(), i64>(&store, "answer")?.call(&mut store, ())?);
    Ok(())
}
