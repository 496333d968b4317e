mod changes;
mod naming;
mod prepare;
mod scene;
