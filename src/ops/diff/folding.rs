//! Recognises lock files and generated files by their names.

const NAMES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json go.sum go.work.sum \
    Package.resolved .terraform.lock.hcl .pnp.cjs";
const ENDINGS: &str = ".lock .lockb .lockfile .min.js .min.css .js.map .css.map .pb.go .pb.cc .pb.h _pb2.py \
    _pb2_grpc.py .g.dart .freezed.dart .designer.cs";
const FOLDERS: [&str; 2] = ["node_modules", "__generated__"];

pub fn is_generated(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    NAMES.split(' ').any(|known| known == name)
        || ENDINGS.split(' ').any(|ending| name.ends_with(ending))
        || folders.split('/').any(|folder| FOLDERS.contains(&folder))
}
