mode: offline # online, or disabled. Nothing leaves the machine unless this says online
project: anc-lightning
entity: null
