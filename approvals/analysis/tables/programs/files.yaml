# Programs that list, read and change files.
ls dir vdir stat du df realpath readlink lsattr getfacl namei mountpoint pathchk exa eza lsd dust duf getcap: {options: "*", operands: path}
basename dirname: read
? >-
  cat tac nl wc od hexdump strings rev fold fmt expand unexpand pr paste comm cmp join column col colrm tsort cksum sum md5sum
  md5 sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum b3sum zcat gzcat bzcat xzcat zstdcat lzcat zipinfo zdiff zcmp
  readelf size otool c++filt pdfinfo hexyl look lz4cat zmore
: {options: "*", operands: file}
nm objdump: {options: "* --plugin:unknown", operands: file}
identify ffprobe mediainfo: {style: words, options: -verbose -format= -v= -of= -i=path -hide_banner -show_format -show_streams -show_entries=, operands: path}
head tail: {options: "* -nc= --lines= --bytes=", operands: file}
cut: {options: "* -bcdf= --delimiter= --fields= --characters=", operands: file}
tr: read
diff colordiff diff3: {options: "* -xIU= --exclude= --diff-program:unknown", operands: file}
base64 base32 basenc: {options: "* -wb= -o=output --output=output", operands: file}
less more zless: {options: -NSRrFXinsMmfeEqQgGJKw -xp= --chop-long-lines --LINE-NUMBERS, operands: paged_file}
bat batcat: {options: -pnAPfu -lrHm= --plain --number --show-all --style= --language= --line-range= --paging= --color= --theme= --list-languages --list-themes --highlight-line=, operands: file}
file: {options: "* -C:write --compile:write", operands: path}
tree: {options: "* -LPI= -o=output -R:write", operands: path}
xxd: {style: words, options: -a -b -C -E -e -i -p -ps -plain -r -u -d -c= -g= -l= -s= -o= -len= -cols=, operands: file output}
uniq: {options: "* -fsw= --skip-fields= --skip-chars= --check-chars=", operands: file output}
sort: {options: "* -ktST= --key= --field-separator= -o=output --output=output --compress-program:unknown", operands: file}
shuf: {options: "* -ni= -o=output --output=output", operands: file}
iconv: {options: "* -ft= -o=output --output=output", operands: file}
tee: {options: "*", operands: output}
dd: {operands: dd_operand}
grep egrep fgrep zgrep zegrep bzgrep xzgrep rgrep:
  options: >
    * -e=pattern --regexp=pattern -f=pattern --file=pattern -ABCmdD= --include=searched --exclude= --exclude-dir= -lLcq:quiet
    --files-with-matches:quiet --count:quiet --quiet:quiet
  operands: pattern file
rg:
  options: >
    * -e=pattern --regexp=pattern -f=pattern -ABCmMTjrE= -t=file_type -g=searched --glob=searched --iglob=searched --type=file_type --type-not= --max-depth= --replace=
    --pre:unknown --hostname-bin:unknown -lcq:quiet --files:quiet --files-with-matches:quiet --count:quiet --quiet:quiet
  operands: pattern file
ag ack: {options: "* -ABCGm= --pager:unknown --output:unknown --ackrc:unknown", operands: pattern file}
fd fdfind: {options: "* -etdES= -xX=exec --exec=exec --exec-batch=exec", operands: listed path}
locate mlocate plocate mdfind mdls: {options: "*", operands: listed}
cloc tokei scc: {options: --by-file --files --json --csv --quiet --exclude-dir= --include-lang= --sort= --exclude= -est=, operands: path}
find gfind:
  sweeps: roots
  style: words
  operands: path
  options: >
    -H -L -P -E -X -x -s -d -O1 -O2 -O3 -a -and -o -or -not -depth -xdev -mount -noleaf -follow -daystart -nowarn -warn
    -ignore_readdir_race -readable -writable -true -false -print -print0 -ls -prune -quit -maxdepth= -mindepth= -regextype=
    -type= -fstype= -context= -D= -acl -xattr -printf= -flags=
    -name=listed:narrow -iname=listed:narrow -path=listed:narrow -ipath=listed:narrow -wholename=listed:narrow
    -iwholename=listed:narrow -regex=listed:narrow -iregex=listed:narrow -lname=:narrow -ilname=:narrow -xtype=:narrow
    -empty:narrow -executable:narrow -nouser:narrow -nogroup:narrow -size=:narrow -perm=:narrow -user=:narrow -group=:narrow
    -uid=:narrow -gid=:narrow -links=:narrow -inum=:narrow -samefile=:narrow -used=:narrow -atime=:narrow -ctime=:narrow
    -mtime=:narrow -Btime=:narrow -amin=:narrow -cmin=:narrow -mmin=:narrow -Bmin=:narrow -newer=:narrow -anewer=:narrow
    -cnewer=:narrow -newermt=:narrow -newerat=:narrow -newerct=:narrow -newerBt=:narrow -newermm=:narrow
    -delete:delete -exec=exec -execdir=exec -ok=exec -okdir=exec -fprint=output -fprint0=output -fprintf=output -fls=output
sed gsed:
  options: >
    -nErsuz -l= -e=sed --expression=sed --quiet --silent --regexp-extended --separate --unbuffered --null-data --posix
    --debug --sandbox -iI?suffix:write --in-place?suffix:write
  operands: sed file
awk gawk mawk nawk: {style: ordered, options: -Fv= --field-separator= --assign= --posix --traditional --csv --sandbox -i=:write, operands: awk file}
jq gojq jaq: {options: "* --arg=named_text --argjson=named_text --rawfile=named_file --slurpfile=named_file --indent= -i:write --in-place:write", operands: jq file}
yq:
  does: read
  commands: {e eval ea eval-all: {operands: yq file}}
  everywhere: >
    -rPCMNenjyYc -opI= --output-format= --input-format= --indent= --prettyPrint --no-colors --no-doc --raw-output
    --null-input --exit-status -i:write --inplace:write --in-place:write
  operands: yq file
xmllint: {options: --format --noout --valid --html --nonet --noblanks --recover --xpath= --schema=file --output=output -o=output, operands: file}
csvlook csvcut csvstat csvgrep csvsort csvjson: {options: "*", operands: file}
pdftotext: {style: words, options: -layout -raw -q -f= -l=, operands: file output, needs: output, otherwise: write}
bc cal ncal units: read

rm: {does: delete, options: "* -rR:recursive --recursive:recursive -f:forced --force:forced", operands: path, sweeps: roots}
rmdir unlink srm trash trash-put trash-empty blkdiscard: {does: delete, options: "*", operands: path}
shred: {does: delete, options: "*", operands: path, sweeps: disks}
wipefs: {does: delete, options: "* -a:sweeping --all:sweeping", operands: path}
mv: {does: write, options: "* -f:forced --force:forced -t=output", operands: path}
cp: {does: write, options: &copying "* -rRa:recursive -f:forced -m= -t=output", operands: path, target: last, sweeps: disks}
ln link install: {does: write, options: *copying, operands: path, target: last}
chmod chown chgrp chcon: {does: write, options: "* -R:recursive --recursive:recursive --reference=mode", operands: mode path}
chattr: {does: write, options: "* -R:recursive -vp=", operands: path}
truncate fallocate: {does: write, options: "* -sl= --size=", operands: path}
mkdir: {does: write, options: "* -pv -m= --parents", operands: path}
? >-
  touch mktemp mkfifo mknod rename setfacl setcap split csplit patch sponge dos2unix unix2dos strip zip cpio ed ex vi vim
  nvim nano emacs convert magick mogrify ffmpeg pandoc sync updatedb
: {does: write, options: "*", operands: path}
tar gtar bsdtar:
  does: write
  style: bundled
  operands: path
  options: >
    -t:read --list:read -vzjJaZp -f=local_archive --file=local_archive -C=path --verbose --gzip --bzip2 --xz --zstd
    --wildcards --exclude= --strip-components= -cxruA:write --create:write --extract:write --append:write --update:write
    --delete:delete --remove-files:delete
unzip: {does: write, style: ordered, options: -ltvpZz:read -q -o:write -d=output, operands: path}
gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd pigz:
  does: write
  options: -clt:read --stdout:read --list:read --test:read -dkvqfr123456789 --decompress --keep --verbose
  operands: file
7z 7za 7zr unrar rar: {commands: {l t: {operands: path}, a x e u: write, d: delete}}
rsync:
  does: write
  operands: remote_path
  target: last
  options: >
    -n:read --dry-run:read --list-only:read -vzhPiuclptgoq -ra:recursive --archive:recursive --recursive:recursive --verbose
    --compress --progress --stats --itemize-changes --exclude= --include= --delete:delete --remove-source-files:delete
scp sftp: {does: send, options: "* -iPoF= -r:recursive", operands: remote_path, target: last}
