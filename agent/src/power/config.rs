//! Turns a `[sensors.NAME]` table of the agent's file into the `Config` of that kind of sensor.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use wattrig_types::Fault;

use crate::layers::{ConfigFile, Flags};

pub(super) type KeyNames = &'static [&'static str];

/// One `[sensors.NAME]` table. It knows the position of each value, so an error can name its line.
pub(super) type SensorTable<'a> = Spanned<DeValue<'a>>;

/// Objects that the sensors on one bus or port share, by object type and the bus's or port's path.
pub(super) type SharedObjects = BTreeMap<(TypeId, String), Arc<dyn Any + Send + Sync>>;

pub(super) fn sensor_tables(file: &ConfigFile) -> Result<BTreeMap<String, SensorTable<'_>>, Fault> {
    let root = DeTable::parse(&file.text).map_err(|error| file.fault(&error))?;
    let sensors = root.get_ref().get("sensors").and_then(|value| value.get_ref().as_table());
    let tables = sensors.into_iter().flatten();
    Ok(tables.map(|(name, table)| (name.get_ref().to_string(), table.clone())).collect())
}

/// Reads the keys that are fields of `T`, and ignores the other keys.
pub(super) fn read_keys<T: DeserializeOwned>(table: &SensorTable) -> Result<T, toml::de::Error> {
    T::deserialize(ValueDeserializer::from(table.clone()))
}

/// Everything that the `open` function of a sensor can use.
pub(super) struct OpenContext<'a> {
    pub sensor_name: &'a str,
    pub kind_name: &'static str,
    pub table: SensorTable<'a>,
    pub file: &'a ConfigFile,
    /// The folder that contains Linux's folder `sys`. It is `/`, except in tests and containers.
    pub system_root: &'a Path,
    pub flags: &'a Flags, // The agent's command-line flags, which include the path of `file`.
    pub shared_objects: &'a mut SharedObjects,
}

impl OpenContext<'_> {
    /// Reads the sensor's keys into `T`. A field with no default is a required key.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        read_keys(&self.table).map_err(|error| {
            // The error's position shows which table lacks the key: this one, or one inside it.
            match error.message().strip_prefix("missing field ") {
                Some(key) if error.span() == Some(self.table.span()) => Fault::new(
                    format!("the kind `{}` needs {key}", self.kind_name),
                    "add it: docs/sensors.md has an example of each kind",
                ),
                _ => self.file.fault(&error),
            }
        })
    }

    /// Puts the folder of the configuration file in front of `path`, if `path` is relative.
    pub fn resolve(&self, mut path: PathBuf) -> PathBuf {
        self.flags.join_to_config_folder(&mut path);
        path
    }

    /// Returns the one `T` that all the sensors on the bus or port at `path` share.
    pub fn shared<T: Any + Default + Send + Sync>(&mut self, path: &Path) -> Arc<T> {
        let entry = self.shared_objects.entry((TypeId::of::<T>(), follow_symlinks(path)));
        let object = entry.or_insert_with(|| Arc::new(T::default()));
        Arc::clone(object).downcast().expect("the object is stored under its own `TypeId`")
    }
}

/// Returns the path with its symbolic links followed, or unchanged if it does not exist. The text
/// is the same for all paths to one device, so it identifies the device.
pub(super) fn follow_symlinks(path: &Path) -> String {
    path.canonicalize().unwrap_or_else(|_| path.into()).display().to_string()
}

/// Returns the keys of a struct that derives `Deserialize`. The struct must not use
/// `#[serde(flatten)]`, because serde then does not list its fields.
pub(super) fn keys_of<T: DeserializeOwned>() -> KeyNames {
    let mut keys: KeyNames = &[];
    // This call always fails, after the recorder has stored the names.
    let _ = T::deserialize(FieldRecorder(&mut keys));
    keys
}

/// A deserializer with no data. It only records the names of the fields that a struct asks for.
struct FieldRecorder<'a>(&'a mut KeyNames);

impl<'de> Deserializer<'de> for FieldRecorder<'_> {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: KeyNames,
        _visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        Err(de::Error::custom("there is no data"))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

pub(super) fn require_above_zero<T: Default + PartialOrd>(key: &str, value: T) -> Result<T, Fault> {
    if value > T::default() {
        return Ok(value);
    }
    Err(Fault::new(format!("`{key}` is 0"), "give a value above 0, or leave the key out"))
}
