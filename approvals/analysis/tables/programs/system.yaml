# Programs that show and change the state of a machine.
? >-
  uname arch whoami id groups users who w last lastb logname tty uptime free nproc lscpu lsblk lsusb lspci lsmod lsmem lsipc
  lslocks lsns lslogins lsb_release lsof findmnt pgrep pidof pstree pmap pwdx top htop vmstat iostat mpstat pidstat vm_stat
  sw_vers system_profiler getconf locale hostid modinfo ipcs netstat runlevel uuidgen getenforce sestatus pinky tput
  systemd-cgls systemd-detect-virt acpi lsscsi quota
: read
ps: {options: "* -CGOUgopqtu= --format= --sort= --user=", operands: ps_style}
getent: {operands: file text}
finger showmount: {options: "*", operands: host}
man info: {options: -afkwK --where --apropos --whatis --all}
tldr: {options: -lp --list}
date gdate:
  options: -uRj -I? -drfv= --date= --reference= --utc --universal --iso-8601? --rfc-3339= --rfc-email --debug -s=:write --set=:write
  operands: date_format
hostname: {options: -aAdfiIsy --fqdn --short --domain --ip-address --all-ip-addresses, operands: changed}
dmesg:
  options: >
    -HTkuwWxtreLP -lf= --human --ctime --kernel --userspace --follow --decode --color --level= --facility= --since= --until=
    --nopager --notime --reltime -cC:delete --clear:delete --read-clear:delete
sar: {options: "* -o:write"}
lshw: {style: words, options: -short -json -xml -html -businfo -sanitize -numeric -quiet -class= -C= -c=}
dmidecode: {options: -qu -ts= --type= --string= --quiet}
sensors: {options: -fAuj}
lastlog: {options: -ubt= --user=}
blkid: {options: -pik -osULt=, operands: path}
nvidia-smi: {style: words, options: -L -q -i= -d= -l= -query-gpu= -query-compute-apps= -format= -list-gpus, operands: none}
smartctl: {options: -aixHAc -ld= --all --info --health --scan --attributes, operands: path}
sysctl: {options: -aAnNe --all -wp:write --write:write --load:write --system:write, operands: kernel_setting}
mount: {options: -lv -t= -a:write -o=:write, operands: changed}
swapon: {does: write, options: -s:read --show?:read --summary:read}
fdisk sfdisk parted: {does: write, options: -l:read --list:read, operands: path}
fuser: {options: -vmua -n= -k:delete --kill:delete, operands: path}
kill: {does: delete, options: "* -s= -9:forced", commands: {-l -L: {operands: text}}, operands: text}
pkill killall: {does: delete, options: "* -9:forced"}
crontab: {does: write, options: -l:read -u= -r:delete -e:write, operands: output}
atq lpstat lpq dircolors fc-list fc-match numastat lsinitramfs aa-status getsebool ioreg biosdecode nfsstat: read
chronyc: {options: -n, commands: {tracking sources sourcestats activity: {options: -v, operands: none}}}
ntpq: {options: -pn, operands: host}
btrfs: {commands: {filesystem subvolume device: {commands: {show df du usage list: read, create snapshot add resize: write, delete remove: delete}}}}
losetup: {options: -al --all --list -d:write, operands: changed}
mdadm: {does: write, options: -DEQ:read --detail:read --examine:read --query:read --scan, operands: path}
fail2ban-client: {commands: {status ping version banned: {operands: name}, set start stop reload unban: write}}
certbot: {commands: {certificates: {operands: none}, renew certonly run: write, revoke delete: delete}}
gsettings dconf: {commands: {get read list list-* describe dump: read, set write reset load: write}}
ldd: {options: -vurd, operands: path}
ldconfig: {does: write, options: -p:read --print-cache:read}
chage: {does: write, options: -l:read --list:read}
passwd: {does: write, options: -S:read --status:read -a}
? >-
  reboot shutdown halt poweroff init telinit umount swapoff mkswap modprobe insmod rmmod renice useradd usermod adduser
  groupadd groupmod addgroup gpasswd chpasswd chsh visudo setenforce fsck e2fsck resize2fs tune2fs lvcreate lvextend
  lvresize vgcreate pvcreate logger logrotate hwclock ssh-copy-id update-grub
: write
userdel deluser groupdel delgroup atrm lvremove vgremove pvremove mke2fs mkfs mkfs.ext2 mkfs.ntfs mkfs.exfat mkfs.ext4 mkfs.ext3 mkfs.xfs mkfs.btrfs mkfs.vfat mkfs.fat: delete
lvs vgs pvs lvdisplay vgdisplay pvdisplay: {options: -av -o= --units= --noheadings}
zfs zpool: {commands: {list get history: read, status iostat: {options: -vxPL}, destroy: delete, create set snapshot rollback scrub: write}}
systemctl:
  does: read
  everywhere: >
    -alqr -tno= -pP=unit_property -H=host --user --system --all --full --quiet --no-pager --no-legend --plain --failed --value --reverse
    --type= --state= --property=unit_property --lines= --output= --now --before --after -f:forced --force:forced
  commands:
    show: {options: "*", needs: unit_property, otherwise: secret}
    status cat help is-* list-* get-default: read
    show-environment: secret
    ? >-
      start stop restart reload try-restart reload-or-restart enable disable reenable mask unmask kill edit isolate
      daemon-reload daemon-reexec reset-failed set-* reboot poweroff halt suspend hibernate
    : write
service:
  options: --status-all:read
  commands: {"*": {commands: {status: {operands: none}, start stop restart reload force-reload: write}}}
journalctl:
  options: >
    * -unptSUog= --vacuum-size:delete --vacuum-time:delete --vacuum-files:delete --rotate:write --flush:write --sync:write
    --relinquish-var:write --smart-relinquish-var:write --setup-keys:write --update-catalog:write --cursor-file=output --cursor=
hostnamectl timedatectl localectl loginctl networkctl resolvectl machinectl coredumpctl:
  does: read
  everywhere: -al -p= --no-pager --no-legend --all --static --pretty --value --property= --json=
  commands:
    status show show-* list list-* info timesync-status statistics query user-status session-status: read
    set-* flush-caches terminate-* kill-* lock-* enable-linger reload: write
systemd-analyze: {does: read, options: --no-pager, commands: {time blame critical-chain security calendar cat-config: read}}
launchctl: {commands: {list print print-disabled: read, load unload start stop bootstrap bootout kickstart: write}}
supervisorctl: {commands: {status tail pid avail: read, start stop restart reload update: write}}
pm2: {commands: {list ls status show describe logs jlist: read, start stop restart reload: write, delete kill flush: delete}}
defaults: {commands: {read read-type domains find: read, write: write, delete: delete}}
diskutil: {commands: {list info: read, erase*: delete}}
nginx: {does: write, options: -tTvV:read -q -s=:write}
apachectl apache2ctl httpd: {commands: {configtest status -t -S -M -v -V: {operands: none}, start stop restart graceful: write}}
update-alternatives: {does: write, options: --list:read --display:read --query:read --get-selections:read}
gpg gpg2: {does: write, options: -kK:read --list-keys:read --list-secret-keys:read --fingerprint:read --verify:read --keyid-format= --with-colons -d:secret --decrypt:secret}
ssh-keygen: {does: write, options: -lF:read -v -E= -f=path}
ssh-add: {does: write, options: -lL:read -dD:delete}
openssl:
  style: words
  commands:
    version list ciphers: {options: -a -v -s}
    x509 crl:
      options: >
        -in=path -inform= -noout -text -dates -subject -issuer -enddate -startdate -fingerprint -serial -sha1 -sha256 -pubkey
        -modulus -ext= -checkend= -out=output
    verify: {options: -CAfile=path -untrusted=path -verbose, operands: path}
    dgst sha1 sha256 sha512 md5: {options: -sha1 -sha256 -sha512 -md5 -hex -r -out=output, operands: file}
    rand: {options: -hex -base64 -out=output}
    req genrsa genpkey enc: write
    rsa pkey ec pkcs12: secret
    s_client: send
pass: {commands: {show: secret, rm: delete, insert edit generate mv cp: write}}
