//! What a plan needs to know of a card, and which image of a kernel runs on it.

use crate::module::compiled::TOOLKIT;
use crate::module::{Image, Module, Target};

#[derive(Clone, Copy, Debug)]
pub struct Card {
    /// Compute capability times ten.
    pub arch: u32,
    pub sms: u32,
    /// The most shared memory that a block can ask for.
    pub shared_bytes: u32,
    /// The newest CUDA release that the driver supports.
    pub driver: (u32, u32),
    /// Pass over machine code, as a card must for which none was built.
    pub ptx_only: bool,
}

impl Card {
    /// The image of `module` for this card, or else why there is none and what would help.
    pub fn image(&self, module: &Module) -> Result<&'static Image, String> {
        let suits = |image: &&Image| match image.target {
            Target::MachineCode(arch) => arch == self.arch && !self.ptx_only,
            Target::Ptx(oldest) => oldest <= self.arch,
        };
        let image = module.images.iter().find(suits).ok_or_else(|| self.no_image(module))?;

        // Machine code runs on any driver of the same major release. PTX needs one as new as itself.
        let needed = match image.target {
            Target::MachineCode(_) => (TOOLKIT.0, 0),
            Target::Ptx(_) => TOOLKIT,
        };
        if self.driver < needed {
            let ((major, minor), (has_major, has_minor)) = (TOOLKIT, self.driver);
            return Err(format!(
                "it was built with CUDA {major}.{minor}, but the driver supports only \
                 {has_major}.{has_minor}. Update the driver (580 for CUDA 13.0, 570 for 12.8), or \
                 build again with NVCC set to the nvcc of a toolkit that the driver supports"
            ));
        }
        let (wanted, has) = (image.geometry.shared_bytes, self.shared_bytes);
        if wanted > has {
            return Err(format!(
                "it needs {wanted} bytes of shared memory, and the card has {has}"
            ));
        }
        Ok(image)
    }

    fn no_image(&self, module: &Module) -> String {
        let arch = self.arch;
        if module.is_portable() {
            format!("it needs a card from sm_80 up (A100, RTX 30 or later), and this is sm_{arch}")
        } else if self.ptx_only {
            "it has Hopper machine code only, and PTX was asked for".into()
        } else {
            format!("it needs a Hopper card (sm_90: H100, H200), and this is sm_{arch}")
        }
    }
}
