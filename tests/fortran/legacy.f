C     A program as old codes are written: fixed form, mpif.h, common
C     blocks sized for the largest case, and external subroutines.
C     It sums a tight-binding band over k-points, then relaxes cells.
C     MPI's integers are INTEGER*4, whatever the default is.
      MODULE PAR
      USE DOLE
      IMPLICIT NONE
      TYPE(DOLE_DISTRIBUTOR), SAVE :: D
      END MODULE

      PROGRAM BANDS
      USE PAR
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER*4 IERR
      CHARACTER*80 OPTS

      CALL MPI_INIT(IERR)
      OPTS = 'retries=1'
      CALL DOLE_CREATE(D, MPI_COMM_WORLD, OPTS)
      CALL KLOOP(60)
      CALL CHECK(60)
      CALL RELAX
      CALL DOLE_DESTROY(D)
      CALL MPI_FINALIZE(IERR)
      END

      SUBROUTINE KLOOP(NK)
      USE PAR
      IMPLICIT NONE
      INTEGER NK, NKMAX, NBIN, IK, IK1, IK2, IB
      PARAMETER (NKMAX = 100, NBIN = 8)
      REAL*8 EIG, DOS, ETOT, PI
      COMPLEX*16 PHASE
      LOGICAL OCC
      COMMON /BAND/ PHASE, EIG(NKMAX,2), DOS(NBIN), ETOT, OCC(NKMAX)
      TARGET PHASE, EIG, DOS, ETOT, OCC

      PI = 4*ATAN(REAL(1, KIND(PI)))
      CALL DOLE_LOOP_GATHER(D, EIG(1:NK,:), DIM=1)
      CALL DOLE_LOOP_GATHER(D, OCC(1:NK))
      CALL DOLE_LOOP_COMBINE(D, DOS)
      CALL DOLE_LOOP_COMBINE(D, ETOT)
      CALL DOLE_LOOP_COMBINE(D, PHASE)
      CALL DOLE_LOOP_BEGIN(D, 1, NK)
   10 IF (DOLE_LOOP_NEXT(D, IK1, IK2)) THEN
         DO 20 IK = IK1, IK2
            EIG(IK,1) = -2*COS(PI*(2*IK - 1)/NK)
            EIG(IK,2) = IK
            OCC(IK) = EIG(IK,1) .LT. 0
            IB = 1 + INT((EIG(IK,1) + 2)*NBIN/4)
            DOS(IB) = DOS(IB) + 1
            IF (OCC(IK)) ETOT = ETOT + EIG(IK,1)
            PHASE = PHASE + (0, 1)*IK
   20    CONTINUE
         GO TO 10
      END IF
      CALL DOLE_LOOP_END(D)
      END

      SUBROUTINE CHECK(NK)
      IMPLICIT NONE
      INTEGER NK, NKMAX, NBIN
      PARAMETER (NKMAX = 100, NBIN = 8)
      REAL*8 EIG, DOS, ETOT
      COMPLEX*16 PHASE
      LOGICAL OCC
      COMMON /BAND/ PHASE, EIG(NKMAX,2), DOS(NBIN), ETOT, OCC(NKMAX)
      TARGET PHASE, EIG, DOS, ETOT, OCC
      IF (NINT(SUM(EIG(1:NK,2))) .NE. NK*(NK + 1)/2) STOP 11
      IF (COUNT(OCC(1:NK)) .NE. NK/2) STOP 12
      IF (NINT(SUM(DOS)) .NE. NK) STOP 13
      IF (ABS(ETOT/NK + 0.6366) .GT. 1E-3) STOP 14
      IF (NINT(AIMAG(PHASE)) .NE. NK*(NK + 1)/2) STOP 15
      END

      SUBROUTINE RELAX
      USE PAR
      IMPLICIT NONE
      INTEGER NMAX, N, I, ISTAT
      PARAMETER (NMAX = 50, N = 20)
      REAL Y(NMAX,2), SQ(N), RATE
      COMMON /CHEM/ RATE
      EXTERNAL DECAY, SQUARE

      RATE = 0.5
      DO 10 I = 1, NMAX
         Y(I,1) = 2*I
         Y(I,2) = 0
   10 CONTINUE
      CALL DOLE_BALANCE(D, DECAY, RECORDS=Y(1:N,:), DIM=1, STAT=ISTAT)
      IF (ISTAT .NE. DOLE_OK) STOP 21
      CALL DOLE_FOR(D, 1, N, SQUARE, SQ)
      DO 20 I = 1, N
         IF (NINT(Y(I,1)) .NE. I .OR. NINT(Y(I,2)) .NE. I) STOP 22
         IF (NINT(SQ(I)) .NE. I*I) STOP 23
   20 CONTINUE
      IF (NINT(Y(N + 1,2)) .NE. 0) STOP 24
      END

      SUBROUTINE DECAY(Y, ICODE)
      IMPLICIT NONE
      REAL Y(2), RATE
      INTEGER ICODE
      COMMON /CHEM/ RATE
      Y(2) = Y(2) + RATE*Y(1)
      Y(1) = Y(1) - RATE*Y(1)
      ICODE = 0
      END

      SUBROUTINE SQUARE(I, Y, ICODE)
      IMPLICIT NONE
      INTEGER*8 I
      REAL Y
      INTEGER ICODE
      Y = REAL(I*I)
      ICODE = 0
      END
